"""join.py RECORDS KEYS OUTPUT"""

import sys

import howdah

howdah.configure(conf={"mapreduce.job.reduces": 32})
records = howdah.read_text(sys.argv[1]).map(lambda line: line.partition("\t")[::2])
names = howdah.read_text(sys.argv[2]).map(lambda key: (key, key.upper()))
records.join(names).map(lambda pair: f"{pair[1][1]}\t{pair[1][0]}").write_text(sys.argv[3])
