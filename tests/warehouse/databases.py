"""Direct access to the tests' own databases, and a line to one that can be cut."""

import select
import socket
import threading
from contextlib import contextmanager, suppress

import pandas as pd
import sqlalchemy as sa

PASSWORD = "s3cret@Pa55/word"
TELLTALE = "Pa55"  # is in the password however that is encoded


class Warehouse:
    def __init__(self, url):
        self.parts, self.url = url, url.render_as_string(hide_password=False)
        self.address = url._replace(password=None).render_as_string()
        self.engine = sa.create_engine(url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")

    def run(self, *statements):
        with self.engine.connect() as connection:
            results = [connection.execute(sa.text(text.replace(":", r"\:"))) for text in statements]
            return [tuple(row) for row in results[-1]] if results[-1].returns_rows else None

    def add(self, table, frame):
        frame.to_sql(table, self.engine, index=False, if_exists="append")

    def read(self, table):
        with self.engine.connect() as connection:
            quoted = connection.dialect.identifier_preparer.quote_identifier(table)
            result = connection.exec_driver_sql(f"SELECT * FROM {quoted}")
            return pd.DataFrame(result.all(), columns=list(result.keys()))

    def tables(self):
        return sorted(sa.inspect(self.engine).get_table_names())


class Line:
    """Carries connections to a PostgreSQL, counts their bytes, and cuts each one once it has carried `limit`."""

    def __init__(self, database, listener):
        self.limit, self.carried, self.cuts = float("inf"), 0, 0
        self._target, self._listener = (database.parts.host, database.parts.port), listener
        through = Warehouse(database.parts.set(port=listener.getsockname()[1]))
        self.url, self.address = through.url, through.address

    def serve(self):
        with suppress(OSError):
            while True:
                client, server = self._listener.accept()[0], socket.create_connection(self._target)
                with client, server, suppress(ConnectionError):
                    self._carry({client: server, server: client})

    def _carry(self, other_end):
        self.carried = 0
        while data := (end := select.select(list(other_end), [], [])[0][0]).recv(4096):
            self.carried += len(data)
            if self.carried > self.limit:
                self.cuts += 1
                return
            other_end[end].sendall(data)


@contextmanager
def line_to(database):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        line = Line(database, listener)
        threading.Thread(target=line.serve, daemon=True).start()
        try:
            yield line
        finally:
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)


def holders_of_the_password(folder):
    """The files that hold it, with Parquet files decoded."""
    files = [file for file in folder.rglob("*") if file.is_file()]
    texts = {file: pd.read_parquet(file).to_csv() for file in files if file.parent.name == "record"}
    return [file for file in files if TELLTALE.encode() in file.read_bytes() or TELLTALE in texts.get(file, "")]
