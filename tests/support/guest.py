"""A Linux guest in qemu, under software emulation, that runs Pastview on a disk whose power can be cut.

Booting and importing the code take the emulated processor minutes. So they are done once, before any disk is mounted,
and each start resumes from a saved copy of that memory. The guest knows as little about its disk as after a real boot.
"""

import json
import shlex
import socket
import subprocess
import sys
import time
from itertools import count

from tests.support.disk import Disk
from tests.support.guest_image import ADDRESS, CHECKOUT, build_boot_files, make_ext4
from tests.support.postgres import free_port

PORT = 8000
PATIENCE_SECONDS = 1200

_KERNEL_OPTIONS = "console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests init_on_alloc=0 no_timer_check"
_END_OF_OUTPUT = b"exit status of the command: "
_VARIABLES = {
    "PASTVIEW_HOME": "/run/unused",
    "PASTVIEW_EMBEDDER": "none",
    "PASTVIEW_ALLOWED_HOSTS": "localhost",
    "PASTVIEW_MAX_WAIT_SECONDS": 300,
    "PYTHONUTF8": 1,
}


class Guest:
    def __init__(self, packages, folder):
        """`packages` is a folder with Debian's kernel and busybox-static, unpacked."""
        self._folder, self._numbers, self.is_on = folder, count(), False
        build_boot_files(packages, folder)
        (folder / "empty").mkdir()
        self.format_disk(folder / "empty")

    def format_disk(self, contents):
        """Give the guest a new disk, with a copy of the folder `contents`."""
        (self._folder / "disk.img").unlink(missing_ok=True)
        make_ext4(self._folder / "disk.img", contents, "1G")

    def boot_and_save(self):
        self._start_qemu()
        variables = " ".join(f"{name}={value}" for name, value in _VARIABLES.items())
        launcher = f"{variables} {shlex.quote(sys.executable)} -m tests.support.guest_launcher /run/requests"
        self.run(
            f"cd {shlex.quote(str(CHECKOUT))}; {launcher} >/run/launcher.log 2>&1 & "
            "until [ -p /run/requests ]; do sleep 1; kill -0 $! || { cat /run/launcher.log; exit 1; }; done"
        )
        self._qemu.communicate(b'migrate_set_parameter max-bandwidth 10G\nmigrate "exec:cat >memory"\nquit\n')
        self.cut_power()

    def power_on(self):
        """Start the guest, and mount its disk at /disk. `url` then leads to its `PORT`."""
        self._start_qemu("-incoming", "exec:cat memory")
        self.run(f"date -s @{int(time.time()) + 1} && mount -t ext4 /dev/vdb /disk")

    def _start_qemu(self, *more_options):
        port, self.disk = free_port(), Disk(self._folder / "disk.img")
        self._shell, theirs = socket.socketpair()
        self._shell.settimeout(PATIENCE_SECONDS)
        options = [
            # Emulated string instructions are slower than the loops that they replace.
            *("-accel", "tcg", "-cpu", "max,erms=off,fsrm=off,la57=off", "-smp", "1", "-m", "2G"),
            *("-nodefaults", "-no-reboot", "-display", "none", "-serial", "file:console.log", "-monitor", "stdio"),
            *("-kernel", "kernel", "-initrd", "initramfs", "-append", _KERNEL_OPTIONS),
            # It makes the kernel reseed its random numbers, which would otherwise repeat at each start.
            *("-device", "vmgenid"),
            *("-device", "virtio-serial", "-device", "virtserialport,chardev=shell"),
            *("-chardev", f"socket,id=shell,fd={theirs.fileno()}"),
            *("-device", "virtio-blk,drive=root", "-blockdev", "file,node-name=root,filename=root.img,read-only=on"),
            *("-device", "virtio-blk,drive=disk,write-cache=on"),
            *("-blockdev", f"nbd,node-name=disk,server.type=fd,server.str={self.disk.socket.fileno()}"),
            *("-device", "virtio-net,netdev=net,romfile="),
            *("-netdev", f"user,id=net,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:{port}-{ADDRESS}:{PORT}"),
        ]
        with theirs:
            self._qemu = subprocess.Popen(
                ["qemu-system-x86_64", *options, *more_options],
                cwd=self._folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno(), self.disk.socket.fileno()],
            )
        self.url, self.is_on = f"http://127.0.0.1:{port}", True

    def run(self, command):
        """Run a shell command in the guest, and return its output. Raise ConnectionError if the power goes first."""
        self._shell.sendall(f"({command}) </dev/null; echo {_END_OF_OUTPUT.decode()}$?\n".encode())
        received = b""
        while not (received.endswith(b"\n") and _END_OF_OUTPUT in received[-40:]):
            if not (data := self._shell.recv(1 << 20)):
                raise ConnectionError(f"The guest is off. Its console is in {self._folder / 'console.log'}.")
            received += data
        output, _, status = received.rpartition(_END_OF_OUTPUT)
        assert int(status) == 0, f"{command} failed: {output.decode(errors='replace')}"
        return output

    def start_pastview(self, *arguments, until="exit status", synced=True):
        """Start a command, wait until it has ended or printed `until`, and return the path of its log."""
        log = f"/run/{next(self._numbers)}.log"
        request = json.dumps({"arguments": list(map(str, arguments)), "log": log, "synced": synced})
        self.run(f"echo {shlex.quote(request)} >/run/requests")
        self.run(f"until grep -qs -e '{until}' -e 'exit status' {log}; do sleep 1; done")
        return log

    def cut_power(self, kept_share=0):
        """Kill qemu, keep that share of the disk's unflushed blocks, and return how many are lost."""
        self.is_on = False
        self._qemu.kill()
        self._qemu.wait()
        return self.disk.lose_power(kept_share)
