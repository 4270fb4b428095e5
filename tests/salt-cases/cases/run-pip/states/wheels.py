#!/usr/bin/env python3
import os
import sys
import zipfile

os.makedirs(sys.argv[1])
os.chdir(sys.argv[1])
for version in "1.0", "2.0":
    with zipfile.ZipFile(f"one-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("one.py", "")
        wheel.writestr(f"one-{version}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: one\nVersion: {version}\n")
        wheel.writestr(f"one-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"one-{version}.dist-info/RECORD", "")
with open("pyvenv", "w") as program:
    program.write('#!/bin/sh\nexec python3 -m venv "$@"\n')
os.chmod("pyvenv", 0o755)
