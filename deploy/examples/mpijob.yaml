# For Kubeflow's MPI operator. Only the workers need the label, unless the launcher runs ranks too.
# mpirun passes nothing on for commwatch: what sshd starts in a joined container is joined.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: melt
spec:
  slotsPerWorker: 8
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          containers:
            - name: launcher
              image: your-mpi-image
              command: [mpirun, -np, "16", lmp, -in, in.melt]
    Worker:
      replicas: 2
      template:
        metadata:
          labels:
            commwatch/join: "true"
        spec:
          containers:
            - name: worker
              image: your-mpi-image
              resources:
                limits: {nvidia.com/gpu: 8}
