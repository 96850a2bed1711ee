"""Edits to a model file."""

import hashlib
import io
import json
import zipfile

import numpy as np


def edit(path, **changes):
    """Change arrays or entries of the manifest, as someone with a text editor and NumPy would."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["model.json"])
    for name, change in changes.items():
        if (f"{name}.npy" in members and name not in manifest) or name == "intercept":
            array = change(np.load(io.BytesIO(members.pop(f"{name}.npy"))))
            if array is not None:
                np.save(buffer := io.BytesIO(), array)
                members[f"{name}.npy"] = buffer.getvalue()
        else:
            manifest[name] = change(manifest[name]) if callable(change) else change
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"model.json": json.dumps(manifest, indent=2)}).items():
            archive.writestr(name, content)


def seal(path):
    """Write the checksums again, as the manual describes them."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist() if name != "SHA256SUMS"}
    sums = [f"{hashlib.sha256(members[name]).hexdigest()}  {name}\n" for name in sorted(members)]
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"SHA256SUMS": "".join(sums)}).items():
            archive.writestr(name, content)
