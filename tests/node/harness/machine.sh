# The first process of a machine. It starts in the folder that becomes the machine's root.
set -eu
root=$PWD
mount --bind "$root" "$root"
cd "$root"
mkdir -p proc sys dev run tmp opt var/log var/lib host

mount -t proc proc proc
if [ "$1" = own-network ]; then
  mount -t sysfs -o ro sysfs sys
  mount --rbind /sys/fs/cgroup sys/fs/cgroup
else
  # Only the owner of a network may mount its sysfs.
  mount --rbind /sys sys
fi
# In memory, so that images and pods go with the machine, however it ends.
for folder in dev run tmp opt var/log var/lib; do
  mount -t tmpfs -o mode=755 tmpfs "$folder"
done
for device in null zero full random urandom tty; do
  touch "dev/$device"
  mount --bind "/dev/$device" "dev/$device"
done
mkdir dev/pts dev/shm
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx
ln -s /proc/self/fd dev/fd

pivot_root . host
cd /
/bin/busybox umount -l /host
/bin/busybox mount --make-rshared /
/bin/busybox mkdir -p /busybox /var/tmp
/bin/busybox --install -s /busybox
/bin/busybox ln -sfn /run /var/run
/bin/busybox touch /started
# A shell reaps the orphans that it inherits while it waits.
exec /bin/busybox sh -c 'while :; do /bin/busybox sleep 3600; done'
