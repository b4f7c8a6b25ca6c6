"""Makes the benchmark's users, and a corpus of the sources in small/: make_documents.py DIR."""

import json
import random
import sys
from pathlib import Path

FILES, USERS, COUNTRIES = 8, 200_000, 50


def main(root: Path) -> None:
    draw, sources = random.Random(1), root / "small"
    for folder in "users", "corpus":
        (root / folder).mkdir(exist_ok=True)
    users = ({"user": f"u{number}", "country": f"c{draw.randrange(COUNTRIES)}"} for number in range(USERS))
    (root / "users/users.jsonl").write_text("".join(json.dumps(user) + "\n" for user in users))

    names = sorted(path.relative_to(sources) for path in sources.rglob("*.[ch]") if path.is_file())
    names = [name for name in names if name.parts[0] != "drivers"]
    copies = [(name, False) for name in names] + [(name, True) for name in names[::5]]
    draw.shuffle(copies)
    for number in range(FILES):
        with (root / f"corpus/{number}.jsonl").open("w") as out:
            for name, is_mirror in copies[number::FILES]:
                text = "/* A copy. */" * is_mirror + (sources / name).read_text(errors="replace")
                document = {"id": f"{name}{'.copy' * is_mirror}", "area": name.parts[0], "text": text}
                out.write(json.dumps(document) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
