"""The folder that every package holds: the program, the libraries that it needs, and their licences."""

import json
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
LICENCE = re.compile("licen[cs]e|copying|notice|copyright", re.IGNORECASE)


def output(*command: str | Path, cwd: Path = ROOT) -> str:
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def make(binary: Path, folder: Path) -> None:
    program, licences = folder / "bin/sluicegate", folder / "licenses"
    program.parent.mkdir(parents=True)
    licences.mkdir()
    shutil.copyfile(binary, program)
    program.chmod(0o755)
    for own in ROOT.glob("LICENSE-*"):
        shutil.copy(own, licences)
    (licences / "CRATES.txt").write_text(crate_licences(), "utf-8")
    if libraries := offline_libraries(binary):
        carry(libraries, program, licences)


def wheel_platform(folder: Path) -> str:
    """The oldest system that the folder's programs run on, as a wheel's tag."""
    if sys.platform == "darwin":
        oldest = re.search(r"(?:minos|version) (\d+)\.(\d+)", output("vtool", "-show-build", folder / "bin/sluicegate"))
        assert oldest, "vtool gave no minimum version of macOS"
        major, minor = int(oldest[1]), int(oldest[2])
        # From macOS 11 on, pip knows only major versions.
        version = f"10_{minor}" if major == 10 else f"{major + (minor > 0)}_0"
        return f"macosx_{version}_{platform.machine()}"
    needs = output("readelf", "--version-info", *folder.glob("bin/*"), *folder.glob("lib/*"))
    glibc = max(int(minor) for minor in re.findall(r"Name: GLIBC_2\.(\d+)", needs))
    return f"manylinux_2_{glibc}_{platform.machine()}"


def offline_libraries(binary: Path) -> dict[str, Path]:
    """What a build with build-support/offline-v8 loads from its conda environment, by the name that it asks for."""
    if sys.platform != "linux":
        return {}
    listed = output("ldd", binary)
    if "not found" in listed:
        sys.exit(f"{binary} needs libraries that are missing:\n{listed}")
    loaded = re.findall(r"^\s*(?:(\S+) => )?(/.+) \(0x", listed, re.MULTILINE)
    libraries = {name or path: Path(path).resolve() for name, path in loaded}
    return {name: path for name, path in libraries.items() if (path.parent.parent / "conda-meta").is_dir()}


def carry(libraries: dict[str, Path], program: Path, licences: Path) -> None:
    """Copies them beside the program, and has each file look for the others there."""
    environment = next(iter(libraries.values())).parent.parent
    patchelf, lib = environment / "bin/patchelf", program.parent.parent / "lib"
    lib.mkdir()
    for library in set(libraries.values()):
        shutil.copyfile(library, lib / library.name)
        output(patchelf, "--set-soname", library.name, lib / library.name)
    for file in (program, *lib.iterdir()):
        for needed in output(patchelf, "--print-needed", file).splitlines():
            source = (environment / "lib" / needed).resolve()
            if source in libraries.values() and needed != source.name:
                output(patchelf, "--replace-needed", needed, source.name, file)
        output(patchelf, "--force-rpath", "--set-rpath", "$ORIGIN/../lib", file)
    if offline_libraries(program):
        sys.exit(f"The packed program still loads libraries from {environment}.")
    copy_conda_licences(environment, {library.name for library in libraries.values()}, licences)


def copy_conda_licences(environment: Path, names: set[str], licences: Path) -> None:
    packages = [json.loads(path.read_text("utf-8")) for path in sorted(environment.glob("conda-meta/*.json"))]
    index = []
    for package in packages:
        if not names & {Path(file).name for file in package["files"]}:
            continue
        index.append(
            f"{package['name']} {package['version']} ({package['build']}), conda-forge: {package['license']}\n"
        )
        texts = [environment / file for file in package["files"] if file.startswith("share/licenses/")]
        texts += conda_texts(package)
        if package["license"].startswith("GPL-3"):
            # GCC's packages hold only their exception to it.
            texts += conda_texts(next(each for each in packages if each["name"] == "patchelf"))
        for text in texts:
            (licences / package["name"]).mkdir(exist_ok=True)
            shutil.copyfile(text, licences / package["name"] / text.name)
    (licences / "LIBRARIES.txt").write_text("".join(index), "utf-8")


def conda_texts(package: dict[str, Any]) -> list[Path]:
    extracted = Path(package["extracted_package_dir"])
    if not extracted.is_dir():
        sys.exit(f"The licence of {package['name']} was in {extracted}, which is gone. Build the offline V8 again.")
    return [path for path in extracted.glob("info/licenses/**/*") if path.is_file()]


def crate_licences() -> str:
    """Each crate in the program, and then each different text once."""
    tree = output("cargo", "tree", "--locked", "--package", "sluicegate", "--edges", "normal", "--prefix", "none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    host = output("rustc", "--print", "host-tuple").strip()
    metadata = json.loads(output("cargo", "metadata", "--locked", "--format-version", "1", "--filter-platform", host))
    index: list[str] = []
    texts: dict[str, list[str]] = {}
    for crate in metadata["packages"]:
        if not crate["source"] or (crate["name"], f"v{crate['version']}") not in linked:
            continue
        name, source = f"{crate['name']} {crate['version']}", Path(crate["manifest_path"]).parent
        index.append(f"{name}: {crate['license']} {crate['repository'] or ''}".strip())
        for path in sorted(source.rglob("*")):
            if LICENCE.match(path.name) and path.is_file() and path.suffix not in (".rs", ".py", ".h", ".cc"):
                texts.setdefault(path.read_text("utf-8", "replace"), []).append(name)
    return "\n".join(
        [*index, *(f"\n==== {', '.join(dict.fromkeys(names))}\n\n{text}" for text, names in texts.items())]
    )
