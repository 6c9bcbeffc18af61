# torchrun on two nodes of eight GPUs, with no operator. Only the label is for commwatch.
apiVersion: v1
kind: Service
metadata:
  name: llama
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    batch.kubernetes.io/job-name: llama
---
apiVersion: batch/v1
kind: Job
metadata:
  name: llama
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    metadata:
      labels:
        commwatch/join: "true"
    spec:
      subdomain: llama
      restartPolicy: Never
      containers:
        - name: trainer
          image: your-training-image
          command:
            - torchrun
            - --nnodes=2
            - --nproc-per-node=8
            - --node-rank=$(JOB_COMPLETION_INDEX)
            - --master-addr=llama-0.llama
            - train.py
          resources:
            limits: {nvidia.com/gpu: 8}
          volumeMounts:
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - {name: shm, emptyDir: {medium: Memory}}
