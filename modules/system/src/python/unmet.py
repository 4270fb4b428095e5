"""Prints `met LINE`, `unmet LINE` or `other LINE` for each requirement on standard input."""

import json
import subprocess
import sys

from pip._vendor.packaging.requirements import InvalidRequirement, Requirement
from pip._vendor.packaging.utils import canonicalize_name

listing = subprocess.check_output([sys.executable, "-m", "pip", "list", "--format=json"])
versions = {canonicalize_name(it["name"]): it["version"] for it in json.loads(listing)}
for line in sys.stdin.read().splitlines():
    try:
        wanted = Requirement(line)
    except InvalidRequirement:
        print("other " + line)
        continue
    found = versions.get(canonicalize_name(wanted.name))
    if wanted.url or line.endswith((".whl", ".zip", ".tar.gz")):
        print("other " + line)
    elif wanted.marker and not wanted.marker.evaluate() or found and wanted.specifier.contains(found, prereleases=True):
        print("met " + line)
    else:
        print("unmet " + line)
