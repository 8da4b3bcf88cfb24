"""Moves money between two accounts in SQLite, and prints each transfer's number once it is committed.

ringside crash --mount disk.img --then 'examples/bank.py check' examples/bank.py
"""

import sqlite3
import sys

PATH = "/mnt/bank.db"


def connect() -> sqlite3.Connection:
    bank = sqlite3.connect(PATH)
    # Deleting the rollback journal is what commits. With the usual FULL, its folder is not synced after that.
    bank.execute("PRAGMA synchronous = EXTRA")
    with bank:
        bank.execute("CREATE TABLE IF NOT EXISTS entries (transfer, account, amount)")
    return bank


def transfer(bank: sqlite3.Connection) -> None:
    for number in range(1, 4):
        with bank:
            bank.execute("INSERT INTO entries VALUES (?, 'ann', -10)", [number])
            bank.execute("INSERT INTO entries VALUES (?, 'bob', 10)", [number])
        print(number, flush=True)


def check(bank: sqlite3.Connection) -> None:
    promised = len(sys.stdin.read().split())
    entries, total = bank.execute("SELECT count(*), total(amount) FROM entries").fetchone()
    if bank.execute("PRAGMA integrity_check").fetchone() != ("ok",) or total != 0:
        sys.exit("the books are broken")
    if entries < 2 * promised:
        sys.exit(f"{promised} transfers were committed, and only {entries // 2} are there")


if sys.argv[1:] == ["check"]:
    check(connect())
else:
    transfer(connect())
