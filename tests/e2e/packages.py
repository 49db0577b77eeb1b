"""Tiny packages named `greeting`, laid out in a folder as their registries serve them."""

import io
import json
import tarfile
import zipfile


def for_pip(folder):
    """The index is at `/simple`."""
    (project := folder / "simple/greeting").mkdir(parents=True)
    files = {
        "greeting.py": "print('hello')",
        "greeting-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n",
        "greeting-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "greeting-1.0.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(project / "greeting-1.0-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)


def for_npm(folder, url):
    manifest = {"name": "greeting", "version": "1.0.0"}
    files = {"package.json": json.dumps(manifest), "index.js": "console.log('hello')"}
    with tarfile.open(folder / "greeting.tgz", "w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    versions = {"1.0.0": manifest | {"dist": {"tarball": f"{url}/greeting.tgz"}}}
    (folder / "greeting").write_text(json.dumps({"dist-tags": {"latest": "1.0.0"}, "versions": versions}))
