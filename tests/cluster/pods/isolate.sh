#!/usr/bin/env bash
# usage: isolate.sh COMMAND...
# Runs a command as the only user of a private network, process table, cgroup and /var/lib, so that it can
# start a kubelet without touching this machine. Whatever it starts ends with it. Needs root.
set -euo pipefail

if [ -z "${LLR_NODE:-}" ]; then
  LLR_NODE=$(mktemp -d)
  group=$(findmnt --noheadings --first-only --types cgroup2 --output TARGET)/llr-pods-$$
  mkdir "$group"
  trap 'sleep 1; find "$group" -depth -type d -delete; rm -rf --one-file-system "$LLR_NODE"' EXIT
  (
    echo "$BASHPID" > "$group/cgroup.procs"
    export LLR_NODE
    exec unshare --cgroup --ipc --mount --net --pid --uts --fork --kill-child --mount-proc catatonit -- "$0" "$@"
  )
  exit
fi

mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t tmpfs tmpfs /run
for folder in /var/lib /var/log; do
  mkdir -p "$LLR_NODE$folder"
  mount --bind "$LLR_NODE$folder" "$folder"
done

# The kubelet insists on these machine-wide settings. It is shown copies, and the real ones stay as they are.
while read -r setting value; do
  echo "$value" > "$LLR_NODE/$setting"
  mount --bind "$LLR_NODE/$setting" "/proc/sys/${setting//.//}"
done <<'SETTINGS'
kernel.keys.root_maxbytes 25000000
kernel.keys.root_maxkeys 1000000
kernel.panic 10
kernel.panic_on_oops 1
vm.overcommit_memory 1
vm.panic_on_oom 0
SETTINGS
mount --make-rshared /

# Pods have a bridge and no way out. Its address stands for the node's loopback, where the servers listen.
hostname localhost
ip link set lo up
ip link add pods type bridge
ip address add 10.88.0.1/24 dev pods
ip link set pods up
echo 1 > /proc/sys/net/ipv4/conf/pods/route_localnet
nft --file - <<'RULES'
table ip llr {
  chain servers {
    type nat hook prerouting priority dstnat;
    iifname pods ip daddr 10.88.0.1 meta l4proto tcp dnat to 127.0.0.1
  }
}
RULES

exec "$@"
