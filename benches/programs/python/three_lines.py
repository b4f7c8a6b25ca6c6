"""three_lines.py INPUT OUTPUT"""

import sys
from operator import add

import howdah

words = howdah.read_text(sys.argv[1]).flat_map(str.split)
counts = words.map(lambda word: (word, 1)).reduce_by_key(add)
counts.write_text(sys.argv[2])
