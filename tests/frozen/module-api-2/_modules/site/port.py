import json
from typing import Any


def ask(message: dict[str, Any]) -> Any:
    print(json.dumps(message), flush=True)
    return json.loads(input())["return"]


request = json.loads(input())
port = ask({"call": "pillar.get", "args": ["port"], "kwargs": {"default": 80}})
print(json.dumps({"return": port + request["args"]["offset"]}))
