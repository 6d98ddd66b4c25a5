"""Builds what a qemu guest boots from: a kernel, an initramfs, and a disk with the host's Python and this checkout."""

import lzma
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.support.files import write_file

ADDRESS = "10.0.2.15"
CHECKOUT = Path(__file__).parents[2]

_MODULES = ["virtio_pci", "virtio_blk", "virtio_net", "virtio_console", "vmgenid", "crc32c_generic", "ext4"]
_UNUSED = shutil.ignore_patterns("site-packages", "tests", "test_*.pyc", "*.opt-?.pyc", "*.a", "playwright", "mypy*")
# Its last line runs the shell through which `Guest.run` works.
_INIT = """#!/busybox sh
set -e
/busybox mkdir -p /bin /dev /root
/busybox --install -s /bin
mount -t devtmpfs dev /dev
for module in {modules}; do insmod /modules/$module; done
ip link set lo up
ip link set eth0 up
ip address add {address}/24 dev eth0
mount -t ext4 -o ro /dev/vda /root
mount -t proc proc /root/proc
mount -t tmpfs scratch /root/run
mount -o bind /dev /root/dev
mkdir /dev/shm
mount -t tmpfs shm /root/dev/shm
export HOME=/run TMPDIR=/run
exec chroot /root /busybox sh <>$(ls /dev/vport*) >&0 2>&0
"""


def build_boot_files(packages, folder):
    """Write `kernel`, `initramfs` and `root.img` to `folder`. `packages` has Debian's kernel and busybox, unpacked."""
    busybox = next(packages.glob("**/bin/busybox"))
    # The emulated processor would take seconds to unpack the kernel.
    packed = max(packages.glob("boot/vmlinuz-*")).read_bytes()
    write_file(folder, "kernel", lzma.LZMADecompressor().decompress(packed[packed.index(b"\xfd7zXZ\0\0") :]))
    _build_initramfs(packages, busybox, folder)
    _fill_root(folder / "root", busybox)
    make_ext4(folder / "root.img", folder / "root", "4G", "-O", "^has_journal")
    shutil.rmtree(folder / "root")


def make_ext4(image, contents, size, *options):
    program = shutil.which("mke2fs") or "/usr/sbin/mke2fs"
    command = [program, "-q", "-t", "ext4", "-b", "4096", "-E", "lazy_itable_init=0", "-d", contents, *options]
    subprocess.run([*command, image, size], check=True, stdout=subprocess.DEVNULL)


def _build_initramfs(packages, busybox, folder):
    files = {file.name.partition(".")[0].replace("-", "_"): file for file in packages.rglob("*.ko*")}
    modules, tree = dict(_with_dependencies(_MODULES, files)), folder / "initramfs.d"
    for name, code in modules.items():
        write_file(tree, f"modules/{name}", code)
    write_file(tree, "init", _INIT.format(modules=" ".join(modules), address=ADDRESS))
    (tree / "init").chmod(0o755)
    shutil.copy(busybox, tree)
    names = "".join(f"{path.relative_to(tree)}\n" for path in sorted(tree.rglob("*")))
    with (folder / "initramfs").open("wb") as archive:
        subprocess.run(
            [busybox, "cpio", "-o", "-H", "newc"], input=names.encode(), stdout=archive, cwd=tree, check=True
        )


def _with_dependencies(names, files):
    """Yield each kernel module's name and code, after those of the modules that it needs. Skip built-in ones."""
    for name in names:
        if file := files.pop(name.replace("-", "_"), None):
            code = lzma.decompress(file.read_bytes()) if file.suffix == ".xz" else file.read_bytes()
            yield from _with_dependencies(re.search(rb"depends=([\w,-]*)\0", code)[1].decode().split(","), files)
            yield name, code


def _fill_root(root, busybox):
    """Copy Python, its packages with their compiled bytecode, and the checkout to the paths that they have here."""

    def inside(path):
        (root / Path(path).parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
        return root / Path(path).relative_to("/")

    python, folders = Path(sys.executable).resolve(), [sysconfig.get_path(name) for name in ("stdlib", "purelib")]
    shutil.copytree(CHECKOUT, inside(CHECKOUT), ignore=shutil.ignore_patterns(".*"))
    for folder in [*folders, "/usr/share/zoneinfo"]:
        shutil.copytree(folder, inside(folder), ignore=_UNUSED, symlinks=True, dirs_exist_ok=True)
    programs = [python, *(file for folder in folders for file in inside(folder).rglob("*.so"))]
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    libraries = {path for path in re.findall(r"(/\S+) \(0x", listing) if not path.startswith(str(root))}
    for file in [python, Path(sys.prefix, "pyvenv.cfg"), *libraries]:
        shutil.copy(file, inside(file))
    inside(sys.executable).symlink_to(python)
    shutil.copy(busybox, root)
    for name in ("dev", "proc", "run", "disk"):
        (root / name).mkdir(exist_ok=True)
    write_file(root, "etc/passwd", "root:x:0:0::/:\nnobody:x:65534:65534::/:\n")
    write_file(root, "etc/hosts", "127.0.0.1 localhost\n")
