from pathlib import Path

import corpus_example
import pytest

import howdah

PROGRAM = """
import os, dataclasses, helper
from pathlib import Path
LIMIT = 1
SKIPPED = {"x", "y", "z"}

@dataclasses.dataclass
class Word:
    text: str

def clean(line):
    import late
    howdah.counter("cleaned").add()
    tail = Path("tail.txt").read_text() + os.environ.get("ENDING", "") + late.MARK
    return Word(helper.change(line[:LIMIT]) + tail) if line not in SKIPPED else None

words = howdah.read_text("in").map(clean).cache()
print(*(word.text for word in words.filter(bool) if type(word) is Word), howdah.counter("cleaned").value)
"""


@pytest.fixture(autouse=True)
def project(folder):
    Path("in").mkdir()
    files = {
        "in/1": "ab\ncd\n",
        "helper.py": "def change(text):\n    return text\n",
        "late.py": "MARK = ''",
        "tail.txt": "",
    }
    for name, text in files.items():
        Path(name).write_text(text)


def test_another_program_reuses_the_result_and_maps_only_new_files(script):
    assert script(PROGRAM) == "a c 2\n"
    assert (
        script("# A comment moves every line.\n" + PROGRAM.replace("bool", "lambda word: word")) == "a c 0\n"
    )
    Path("in/0").write_text("ef\n")
    assert script(PROGRAM) == "e a c 1\n"
    Path("in/1").unlink()
    assert script(PROGRAM) == "e 0\n"


@pytest.mark.parametrize(
    ("file", "text", "expected"),
    [
        ("in/1", "AB\nCD\n", "A C"),
        ("helper.py", "def change(text):\n    return text.upper()\n", "A C"),
        ("late.py", "MARK = '!'", "a! c!"),
        ("tail.txt", "?", "a? c?"),
    ],
)
def test_a_change_to_any_file_that_it_rests_on_counts(script, file, text, expected):
    script(PROGRAM)
    Path(file).write_text(text)
    assert script(PROGRAM) == f"{expected} 2\n"


def test_a_change_to_a_value_or_a_variable_counts(script, monkeypatch):
    script(PROGRAM)
    assert script(PROGRAM.replace("LIMIT = 1", "LIMIT = 2")) == "ab cd 2\n"
    assert script(PROGRAM.replace('"z"', '"ab"')) == "c 2\n"
    monkeypatch.setenv("ENDING", ".")
    assert script(PROGRAM) == "a. c. 2\n"


def test_only_what_is_cached_is_reused():
    calls = howdah.counter("calls of the cache test")
    data = howdah.from_items([1, 2, 2]).map(lambda n: calls.add() or n).distinct().sort_by(abs)
    assert (data.collect(), data.collect(), calls.value) == ([1, 2], [1, 2], 6)
    assert (data.cache().collect(), data.cache().count(), calls.value) == ([1, 2], 2, 9)
    assert ": reused" in data.cache().explain()


def test_the_example_cleans_only_a_new_shard():
    corpus_example.check()


def test_arguments_count_and_so_do_names_in_imported_modules_and_after_many_words(script, monkeypatch):
    Path("late.py").write_text(
        "import os\ndef tail():\n    return open('tail.txt').read() + os.environ['ENDING']\n"
    )
    program = """
        import sys
        WORDS = {f"w{n}" for n in range(20_000)}
        def work(line):
            import late
            return line in WORDS or sys.argv[1] + late.tail()
        print(*howdah.from_items(["a"]).map(work).cache())
    """
    for argument, tail, ending in "1ax", "2ax", "2bx", "2by":
        if Path("tail.txt").read_text() != tail:
            Path("tail.txt").write_text(tail)
        monkeypatch.setenv("ENDING", ending)
        assert script(program, argument) == f"{argument}{tail}{ending}\n"
