# `kubeadm init` with the image and the patch in $DIST. Only the API server is a Pod: the others' images are not here.

# By a name, which the static program has to look up.
etcd --data-dir=/var/lib/etcd > /var/log/etcd.log 2>&1 &
cat > kubeadm.yaml <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: $(kubeadm version -o short)
etcd: {external: {endpoints: ["http://localhost:2379"]}}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
failSwapOn: false
resolvConf: /etc/resolv.conf
END

# What systemd does on a real node.
(
  until [[ -s /var/lib/kubelet/config.yaml ]]; do sleep 0.1; done
  . /var/lib/kubelet/kubeadm-flags.env
  exec kubelet --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS
) > /var/log/kubelet.log 2>&1 &

export KUBECONFIG=/etc/kubernetes/admin.conf
pod="--namespace=kube-system pod/kube-apiserver-machine"
cp kubeadm.yaml init.yaml
cat >> init.yaml <<END
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
patches: {directory: $DIST/patches}
skipPhases: [preflight, control-plane/controller-manager, control-plane/scheduler, wait-control-plane]
END
ctr --namespace=k8s.io images import "$DIST/keelson-image.tar"
kubeadm init --config=init.yaml
kubectl version

kubectl wait $pod --for=create --timeout=2m
ETCDCTL_API=3 etcdctl get --prefix --keys-only /registry/configmaps/

# kubeadm reads the version from the mirror Pod's tag. With no node to run on, it does not wait for a trial Job.
kubectl cordon machine
kubeadm upgrade plan "$(kubeadm version -o short)" --ignore-preflight-errors=ControlPlaneNodesReady,StaticPodManifest

# The kubelet's probes pass, and it has had no cause to restart the server.
kubectl wait $pod --for=condition=Ready --timeout=2m
kubectl get $pod -o jsonpath='mirror: {.spec.containers[0].image} restarts: {.status.containerStatuses[0].restartCount}{"\n"}'
kubectl logs $pod

# The patch for an older release applies too.
sed -i "s|$DIST|$OLDER|" init.yaml
kubeadm init phase control-plane apiserver --config=init.yaml
grep -e --emulated-version -e image: /etc/kubernetes/manifests/kube-apiserver.yaml
