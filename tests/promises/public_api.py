"""Fails if a crate's public API has lost or changed anything: public_api.py OLD.json NEW.json.

The files are rustdoc's JSON. An item counts by each path that reaches it, and a type in a signature by its last
name, so a definition may move as long as its old path is re-exported.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = Any
# The auto traits that stable Rust cannot name.
UNNAMEABLE = {"Freeze", "UnsafeUnpin"}


def shape(value: Json) -> Json:
    """A piece of a signature, without what differs between builds or is no caller's concern."""
    if isinstance(value, list):
        return [shape(each) for each in value]
    if not isinstance(value, dict):
        return value
    plain = {key: shape(each) for key, each in value.items() if key not in ("id", "has_body", "is_const")}
    if "path" in plain:
        plain["path"] = plain["path"].split("::")[-1]
    if "sig" in plain:
        plain["sig"]["inputs"] = [[name == "self", kind] for name, kind in plain["sig"]["inputs"]]
    return plain


def text(value: Json) -> str:
    return json.dumps(shape(value), sort_keys=True)


class Crate:
    def __init__(self, file: str) -> None:
        document = json.loads(Path(file).read_text())
        self.index: dict[str, Json] = document["index"]
        root = self.index[str(document["root"])]
        self.facts = set(self.of_module(root, root["name"]))

    def items(self, ids: list[int | None]) -> list[Json]:
        """Private and hidden items are not in the file."""
        return [self.index[str(each)] for each in ids if str(each) in self.index]

    def of_module(self, module: Json, path: str) -> Iterator[str]:
        for item in self.items(module["inner"]["module"]["items"]):
            use = item["inner"].get("use")
            if use is None:
                yield from self.of_item(item, f"{path}::{item['name']}")
            elif not (targets := self.items([use["id"]])):
                yield f"{path} re-exports {use['name']}"
            elif use["is_glob"] and "module" in targets[0]["inner"]:
                yield from self.of_module(targets[0], path)
            else:
                yield from self.of_item(targets[0], f"{path}::{use['name']}")

    def of_item(self, item: Json, path: str) -> Iterator[str]:
        [(kind, inner)] = item["inner"].items()
        yield f"{path} is a {kind}"
        if kind == "module":
            yield from self.of_module(item, path)
        elif kind == "trait":
            yield from self.of_trait(inner, path)
        elif kind in ("struct", "enum", "variant"):
            yield from self.of_type(item, inner, path)
        elif kind in ("constant", "assoc_const"):
            yield f"{path}: {text(inner['type'])}"
            # Users' files hold keys, so a text's value is part of the promise.
            value = inner.get("const", {}).get("expr", "")
            if value.startswith('"'):
                yield f"{path} = {value}"
        elif kind != "macro":
            yield f"{path}: {text(inner)}"

    def of_trait(self, trait: Json, path: str) -> Iterator[str]:
        members = self.items(trait["items"])
        yield f"{path} has the bounds {text([trait['generics'], trait['bounds']])}"
        if trait["is_dyn_compatible"]:
            yield f"{path} can be dyn"
        for member in members:
            yield from self.of_item(member, f"{path}::{member['name']}")
        yield from self.of_impls(trait["implementations"], path)
        required = [each["name"] for each in members if not each["inner"].get("function", {}).get("has_body")]
        yield f"{path} requires exactly {sorted(required)}"

    def of_type(self, item: Json, inner: Json, path: str) -> Iterator[str]:
        form = inner.get("kind")
        layout = next(iter(form.values())) if isinstance(form, dict) else []
        ids = inner.get("variants") or (layout["fields"] if isinstance(layout, dict) else layout)
        parts = self.items(ids)
        for part in parts:
            yield from self.of_item(part, f"{path}::{part['name']}")
        has_private_parts = len(parts) < len(ids) or isinstance(layout, dict) and layout["has_stripped_fields"]
        if not has_private_parts and "non_exhaustive" not in item["attrs"]:
            yield f"{path} is made of exactly {[part['name'] for part in parts]}"
        yield f"{path} has the parameters {text(inner.get('generics'))}"
        yield from self.of_impls(inner.get("impls", []), path)

    def of_impls(self, ids: list[int | None], path: str) -> Iterator[str]:
        for impl in (item["inner"]["impl"] for item in self.items(ids)):
            if impl["trait"] is None:
                for member in self.items(impl["items"]):
                    yield from self.of_item(member, f"{path}::{member['name']}")
            elif not (impl["blanket_impl"] or impl["is_negative"] or impl["trait"]["path"] in UNNAMEABLE):
                yield f"{path}: impl {text(impl['trait'])} for {text(impl['for'])}"


def main() -> int:
    old = Crate(sys.argv[1])
    broken = sorted(old.facts - Crate(sys.argv[2]).facts)
    for fact in broken:
        print(f"no longer so: {fact}")
    print(f"{Path(sys.argv[1]).stem}: {len(old.facts) - len(broken)} of {len(old.facts)} facts hold")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
