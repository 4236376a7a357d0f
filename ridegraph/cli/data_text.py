"""The results of `status` and `load`, in words."""

from ridegraph.results import LoadReport, Status

_EXTRAS = {"numbers": "Extra numbers", "labels": "Extra labels", "feedback": "Kept from the models"}


def describe_status(status: Status) -> str:
    """Return what a workspace holds, with one labelled figure on each line."""
    rated = f"{status.rated:,}" + (f" ({status.rated / status.rides:.0%})" if status.rides else "")
    lines = {
        "Rides": f"{status.rides:,}" + (" (simulated)" if status.simulated else ""),
        "Rated": rated,
        "Other requests": f"{status.requests:,}",
        "Drivers": f"{status.drivers:,}",
        "Passengers": f"{status.passengers:,}",
        "Spots": f"{status.spots:,}",
        "Store": status.store,
        "Current run": status.run or "none yet",
        "Intent run": status.intent_run or "none yet",
        "Cohorts": f"{len(status.cohorts):,}",
    }
    return "\n".join(f"{label:<16}{value}" for label, value in lines.items())


def describe_load(report: LoadReport) -> str:
    """Return how a load read the columns, and what became of the rows."""
    lines = ["Columns: " + ", ".join(f"{name}={header}" for name, header in report.columns.items())]
    for use, title in _EXTRAS.items():
        if headers := [header for header, stored_as in report.extra_columns.items() if stored_as == use]:
            lines.append(f"{title}: {', '.join(headers)}")
    files = f" in {len(report.files):,} files" if len(report.files) > 1 else ""
    lines.append(
        f"Read {report.rows_read:,} rows of {report.table}{files}: {report.added:,} added, {report.updated:,} updated, "
        f"{report.unchanged:,} unchanged, {report.rejected:,} rejected."
    )
    if report.waiting:
        lines.append(f"Of the unchanged rows, {report.waiting:,} wait for their rides, and will land with them.")
    if report.replaced:
        lines.append(f"This replaces load {', '.join(report.replaced)}, which read the same content in another way.")
    if report.rejects_file:
        lines.append(f"The rejected rows and their reasons are in {report.rejects_file}")
    if report.dry_run:
        lines.append("This was a dry run: nothing was stored.")
    return "\n".join(lines)
