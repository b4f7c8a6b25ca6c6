"""A mapper that is the main cost of its flow: parses each event, and prints its user and its path."""

import json
import sys

for line in sys.stdin:
    event = json.loads(line)
    print(event["user"], event["path"].lower().partition("?")[0], sep="\t")
