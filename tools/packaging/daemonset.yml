# highwaterd on every node. Push the image of `make image` to your registry, and name it below.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: highwaterd
  namespace: kube-system
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: highwaterd }
  template:
    metadata:
      labels: { app.kubernetes.io/name: highwaterd }
    spec:
      hostPID: true
      priorityClassName: system-node-critical
      automountServiceAccountToken: false
      nodeSelector: { kubernetes.io/os: linux }
      tolerations:
        - operator: Exists
      containers:
        - name: highwaterd
          image: highwater:0.2.0
          command:
            - highwaterd
            # Keep this below kubelet's threshold for memory.available, which is 100Mi by default.
            - --reserve=90M
            - --metrics=/metrics/highwaterd.prom
            # Add --dryrun to read for a while what it would have done.
          securityContext:
            # Only a privileged container is in the node's cgroup namespace.
            privileged: true
            readOnlyRootFilesystem: true
          resources:
            # No limit: the kernel must not kill the daemon for one.
            requests: { cpu: 10m, memory: 48Mi }
          volumeMounts:
            - { name: state, mountPath: /var/lib/highwater }
            - { name: runners, mountPath: /run/highwater }
            - { name: run, mountPath: /run/highwaterd }
            - { name: bpf, mountPath: /sys/fs/bpf }
            - { name: metrics, mountPath: /metrics }
            # The names of the files there give the names of pods and containers.
            - { name: containers, mountPath: /var/log/containers, readOnly: true }
            - { name: pods, mountPath: /var/log/pods, readOnly: true }
      volumes:
        - { name: state, hostPath: { path: /var/lib/highwater, type: DirectoryOrCreate } }
        - { name: runners, hostPath: { path: /run/highwater, type: DirectoryOrCreate } }
        - { name: run, hostPath: { path: /run/highwaterd, type: DirectoryOrCreate } }
        - { name: bpf, hostPath: { path: /sys/fs/bpf, type: Directory } }
        # Where node_exporter's textfile collector looks.
        - { name: metrics, hostPath: { path: /var/lib/prometheus/node-exporter, type: DirectoryOrCreate } }
        - { name: containers, hostPath: { path: /var/log/containers, type: DirectoryOrCreate } }
        - { name: pods, hostPath: { path: /var/log/pods, type: DirectoryOrCreate } }
