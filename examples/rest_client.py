"""Asks TF Serving to enlarge a file: `python rest_client.py URL photo.jpg large.png`."""

import base64
import json
import sys
import urllib.error
import urllib.request
from pathlib import Path

url, source, target = sys.argv[1:]
request = {"signature_name": "encoded", "instances": [{"b64": base64.b64encode(Path(source).read_bytes()).decode()}]}
try:
    with urllib.request.urlopen(url, json.dumps(request).encode()) as response:
        (prediction,) = json.load(response)["predictions"]
except urllib.error.HTTPError as error:
    sys.exit(f"The server answered {error.code}: {error.read().decode(errors='replace')}")
except urllib.error.URLError as error:
    sys.exit(f"The server could not be reached: {error.reason}")
Path(target).write_bytes(base64.b64decode(prediction["b64"]))
