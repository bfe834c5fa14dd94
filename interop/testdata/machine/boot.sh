# The first process of a test's machine: it hides the host, starts containerd, and runs $STATE/script.
set -euo pipefail
[[ $$ == 1 ]] || { echo "this runs only in namespaces of its own: see machine_test.go" >&2; exit 1; }

# The machine's cgroups become the roots of its hierarchies.
if [[ ${1:-} != nested ]]; then
  while read -r hierarchy group; do
    for limit in cpuset.cpus cpuset.mems; do
      [[ ! -e $group/$limit ]] || cat "$group/../$limit" > "$group/$limit"
    done
    echo 0 > "$group/cgroup.procs"
    mount --bind "$group" "$hierarchy"
  done <<< "$CGROUPS"
  exec unshare --cgroup bash "$0" nested
fi

cd "$STATE"
mkdir bin home lib log
ln -s "$KEELSON" bin/keelson
for folder in etc opt usr; do
  mkdir -p "$folder"/{upper,work}
  mount -t overlay -o "lowerdir=/$folder,upperdir=$folder/upper,workdir=$folder/work" overlay "/$folder"
done
mount --bind lib /var/lib
mount --bind log /var/log
for folder in /run /etc/{cni,containerd,keelson,kubernetes}; do mount --mkdir -t tmpfs tmpfs "$folder"; done
# A kubelet sets these for the whole kernel, so it gets files in their place.
for setting in kernel/{panic,panic_on_oops,keys/root_maxbytes,keys/root_maxkeys} vm/{overcommit_memory,panic_on_oom}; do
  cat "/proc/sys/$setting" > "/run/${setting//\//.}"
  mount --bind "/run/${setting//\//.}" "/proc/sys/$setting"
done
mount --bind /dev/null /dev/kmsg
mount --make-rshared /

hostname machine
rm -f /etc/hosts /etc/resolv.conf
printf '127.0.0.1 localhost\n192.0.2.10 machine\n' > /etc/hosts
echo 'nameserver 127.0.0.1' > /etc/resolv.conf
ip -batch - <<END
link set lo up
link add nowhere up type bridge
address add 192.0.2.10/32 dev nowhere
route add default dev nowhere
END

# The host's disk may be nearly full, and its root may lack the right to lower an OOM score.
cat > bin/kubelet <<END
#!/bin/sh
exec "$STOCK/kubelet" "\$@" --oom-score-adj=0 --eviction-hard= --image-gc-high-threshold=100
END
chmod +x bin/kubelet
export HOME=$STATE/home PATH=$STATE/bin:$STOCK:$PATH
cat > /etc/containerd/config.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
  cni.bin_dir = "/usr/lib/cni"
  disable_apparmor = true
  restrict_oom_score_adj = true
  sandbox_image = "localhost/pause:1"
END
containerd > /var/log/containerd.log 2>&1 &

# There is no registry, so the host's busybox is made into the image for Pods and for their sandboxes.
mkdir -p image/root/bin
cp /bin/busybox image/root/bin
for applet in ip sh sleep; do ln -s busybox "image/root/bin/$applet"; done
tar -C image/root -cf image/layer.tar .
read -r digest _ < <(sha256sum image/layer.tar)
cat > image/config.json <<END
{"os": "linux", "architecture": "$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')",
 "config": {"Cmd": ["/bin/sleep", "86400"]}, "rootfs": {"type": "layers", "diff_ids": ["sha256:$digest"]}}
END
echo '[{"Config": "config.json", "Layers": ["layer.tar"], "RepoTags": ["busybox:1.37", "localhost/pause:1"]}]' > image/manifest.json
until [[ -S /run/containerd/containerd.sock ]]; do sleep 0.1; done
tar -C image -c config.json layer.tar manifest.json | ctr --namespace=k8s.io images import -

# Not by exec: this shell stays to collect orphans.
bash -eu script
exit
