"""Answers one question of the `cli` suite with DuckDB or polars.

Usage: peers.py ENGINE QUESTION LAYOUT FILE

Prints the seconds that the query took, which leave out starting Python and importing
the engine, then the answer as rows of `label,value`.
"""

import sys
import time
from collections.abc import Callable, Sequence

Rows = Sequence[tuple[object, ...]]

QUANTILES = [0.5, 0.9, 0.99]


def duckdb_query(question: str, layout: str, path: str) -> Callable[[], Rows]:
    import duckdb

    if layout == "csv":
        columns = "{time: 'BIGINT', key: 'VARCHAR', value: 'DOUBLE', status: 'INTEGER'}"
    else:
        columns = "{key: 'VARCHAR'}"
    table = f"read_csv(?, header={layout == 'csv'}, auto_detect=false, columns={columns})"
    quantiles = f"select unnest({QUANTILES})::double, unnest(q) from (select %s q from {table})"
    sql = {
        "distinct": f"select '', count(distinct key) from {table}",
        "distinct-estimate": f"select '', approx_count_distinct(key) from {table}",
        "top": f"select key, count(*) n from {table} group by key order by n desc, key limit 10",
        "persistent": f"select key, bit_count(bit_or(1::ubigint << (time // 86400 % 64)::ubigint)) n "
        f"from {table} group by key having n >= 20",
        "quantiles": quantiles % f"quantile_disc(value, {QUANTILES})",
    }[question]
    connection = duckdb.connect()
    connection.execute("set enable_progress_bar = false")
    return lambda: connection.execute(sql, [path]).fetchall()


def polars_query(question: str, layout: str, path: str) -> Callable[[], Rows]:
    import polars as pl

    if layout == "csv":
        table = pl.scan_csv(path)
    else:
        table = pl.scan_csv(path, has_header=False, schema={"key": pl.String})
    key, count = pl.col("key"), pl.col("len")
    if question == "quantiles":
        values = table.select(pl.col("value").quantile(QUANTILES, "equiprobable"))
        return lambda: list(zip(QUANTILES, values.collect(engine="streaming").item(), strict=True))
    day_bit = pl.lit(2, pl.UInt64).pow((pl.col("time") // 86400 % 64).cast(pl.UInt32))
    query = {
        "distinct": table.select(pl.lit(""), key.n_unique()),
        "distinct-estimate": table.select(pl.lit(""), key.approx_n_unique()),
        "top": table.group_by(key).len().top_k(10, by=[count, key], reverse=[False, True]),
        "persistent": table.group_by(key)
        .agg(len=day_bit.bitwise_or())
        .select(key, count.bitwise_count_ones())
        .filter(count >= 20),
    }[question]
    return lambda: query.collect(engine="streaming").rows()


def main() -> None:
    engine, question, layout, path = sys.argv[1:]
    query = {"duckdb": duckdb_query, "polars": polars_query}[engine](question, layout, path)
    start = time.perf_counter()
    rows = query()
    print(time.perf_counter() - start)
    for label, value in rows:
        print(f"{label},{value}")


if __name__ == "__main__":
    main()
