"""The form, for any test that compares it with the other ways to give an option."""

from contextlib import ExitStack

from cdrtest.web.fields import order_from
from cdrtest.web.orders import Orders
from cdrtest.web.uploads import Uploads


def config_from_form(folder, files, typed):
    """The config that Run would queue for these files, with `typed` in the fields so named.

    A list or pairs take a line each. A file's option is its role: {"roles": "own.csv=external"}.
    """
    uploads = Uploads(folder / "uploads")
    with ExitStack() as stack:
        upload = uploads.save([(file.name, stack.enter_context(file.open("rb"))) for file in files])
    orders = Orders(uploads, folder / "register.sqlite", folder / "runs")
    return orders.config(upload.id, order_from(typed))
