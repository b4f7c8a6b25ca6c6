"""with_spark.py JOB DATA OUTPUT CORES"""

import sys
from operator import add

import orjson
import work
from pyspark import SparkConf, SparkContext


def main(job: str, data: str, output: str, cores: str) -> None:
    settings = SparkConf().setAll([("spark.driver.memory", "4g"), ("spark.ui.enabled", "false")])
    spark = SparkContext(f"local[{cores}]", conf=settings, pyFiles=[work.__file__])
    if job == "words":
        counts = spark.textFile(f"{data}/head").flatMap(str.split).map(work.once).reduceByKey(add)
        lines = counts.map(work.line)
    elif job == "visits":
        times = spark.textFile(f"{data}/events", use_unicode=False).map(orjson.loads).map(work.user_and_time)
        countries = spark.textFile(f"{data}/users").map(orjson.loads).map(work.user_and_country)
        joined = times.groupByKey().mapValues(work.visits).join(countries)
        lines = joined.map(work.country_and_visits).reduceByKey(add).map(work.line)
    else:
        documents = spark.textFile(f"{data}/corpus", use_unicode=False).map(orjson.loads)
        kept = documents.map(work.stripped).filter(work.is_long).map(work.by_digest).reduceByKey(work.earlier)
        lines = kept.values().map(orjson.dumps)
    lines.saveAsTextFile(output)


main(*sys.argv[1:])
