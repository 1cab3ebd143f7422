"""Packs a built program as a wheel, as npm packages and as an archive. Run it as `./x package`."""

import argparse
import json
import platform
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import bundle
from bundle import ROOT, output

NPM_PLATFORMS = ["linux-x64", "linux-arm64", "darwin-x64", "darwin-arm64"]
NPM_CPUS = {"x86_64": "x64", "aarch64": "arm64", "arm64": "arm64"}


def pack_archive(host: Path, version: str, out: Path) -> None:
    name = f"sluicegate-{version}-{sys.platform}-{platform.machine()}"
    with tarfile.open(out / f"{name}.tar.gz", "w:gz", compresslevel=6) as archive:
        archive.add(host, name, filter=lambda entry: entry.replace(uid=0, gid=0, uname="", gname="", deep=False))


def pack_wheel(host: Path, scratch: Path, out: Path) -> None:
    """The client's own wheel, with the program and its command added."""
    wheel = (sys.executable, "-m", "wheel")
    output(sys.executable, "-m", "build", "--quiet", "--wheel", "--outdir", scratch, ROOT / "clients/python")
    (pure,) = scratch.glob("*.whl")
    output(*wheel, "unpack", "--dest", scratch / "wheel", pure)
    (unpacked,) = (scratch / "wheel").iterdir()
    (info,) = unpacked.glob("*.dist-info")
    shutil.copytree(host, unpacked / "sluicegate/_host")
    (info / "entry_points.txt").write_text("[console_scripts]\nsluicegate = sluicegate._binary:main\n")
    tags = (info / "WHEEL").read_text().replace("py3-none-any", f"py3-none-{bundle.wheel_platform(host)}")
    (info / "WHEEL").write_text(tags.replace("Root-Is-Purelib: true", "Root-Is-Purelib: false"))
    output(*wheel, "pack", "--dest-dir", out, unpacked)


def pack_npm(host: Path, scratch: Path, out: Path, for_registry: bool) -> None:
    """The client's own package with its command added, a package that holds the program, and the web components."""
    source, cpu = ROOT / "clients/typescript", NPM_CPUS[platform.machine()]
    manifest = json.loads((source / "package.json").read_text("utf-8"))
    own = f"{sys.platform}-{cpu}"

    program = shutil.copytree(host, scratch / "program")
    described = {
        "name": f"sluicegate-{own}",
        "version": manifest["version"],
        "description": f"Sluicegate's program for {own}. The package sluicegate installs it.",
        "license": "SEE LICENSE IN licenses",
        "os": [sys.platform],
        "cpu": [cpu],
        **({"libc": ["glibc"]} if sys.platform == "linux" else {}),
    }
    (program / "package.json").write_text(json.dumps(described, indent=2))

    client = scratch / "client"
    output(source / "node_modules/.bin/tsc", "--outDir", client / "dist", cwd=source)
    for file in (source / "README.md", *source.glob("LICENSE-*")):
        shutil.copy(file, client)
    del manifest["scripts"], manifest["devDependencies"]
    manifest["bin"] = {"sluicegate": "dist/cli.js"}
    # npm would look any other name up in the registry, where it isn't ours until it is published.
    platforms = NPM_PLATFORMS if for_registry else [own]
    manifest["optionalDependencies"] = {f"sluicegate-{each}": manifest["version"] for each in platforms}
    (client / "package.json").write_text(json.dumps(manifest, indent=2))

    for folder in (program, client, ROOT / "ui-events/web"):
        output("npm", "pack", "--loglevel=error", "--pack-destination", out, cwd=folder)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./x package", description=__doc__)
    parser.add_argument("--binary", type=Path, required=True, help="the program to pack, instead of a new build")
    parser.add_argument("--out", type=Path, default=ROOT / "dist", help="where to write the packages (dist)")
    parser.add_argument("--for-registry", action="store_true", help="have the npm package name every platform's")
    args = parser.parse_args()
    if not args.binary.is_file():
        parser.error(f"there is no file {args.binary}")
    binary, out = args.binary.resolve(), args.out.resolve()
    version = output(binary, "--version").split()[-1]
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="sluicegate-package.") as name:
        scratch, host, made = Path(name), Path(name, "host"), Path(name, "made")
        made.mkdir()
        bundle.make(binary, host)
        pack_archive(host, version, made)
        pack_wheel(host, scratch, made)
        pack_npm(host, scratch, made, args.for_registry)
        if others := [file.name for file in made.iterdir() if f"-{version}" not in file.name]:
            sys.exit(f"The program's version is {version}, unlike that of {', '.join(others)}.")
        for file in sorted(made.iterdir()):
            print(f"{file.stat().st_size / 1e6:6.1f} MB  {shutil.move(file, out / file.name)}")


if __name__ == "__main__":
    main()
