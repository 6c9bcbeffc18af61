# It has no rights: nothing of commwatch talks to the API server.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "commwatch.metadata" (list $ "" "account") | nindent 2 }}
automountServiceAccountToken: false
