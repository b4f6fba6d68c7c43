# The cluster's own controllers leave Deployments and ReplicaSets to the one under test.
kubeadmConfigPatches:
  - |
    kind: ClusterConfiguration
    controllerManager:
      extraArgs:
        controllers: "*,bootstrapsigner,tokencleaner,-deployment,-replicaset"
