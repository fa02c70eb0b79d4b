"""`gateway audit`"""

import re
from pathlib import Path
from typing import Any

import click

from gateway.cli.spans import span_of, span_options

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command("audit")
@click.option("--data", required=True, type=click.Path(path_type=Path), help="A data folder, or a journal's file.")
@click.option("--html", type=click.Path(path_type=Path), help="Also write a self-contained report to this file.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the summary.")
@click.option("--head", "heads", multiple=True, metavar="POSITION:HASH", help="A published head. May be repeated.")
@click.option("--log", type=click.File(errors="replace"), help="Check every head in this log of the gateway.")
@click.option("--replay", is_flag=True, help="Derive each verdict again with the shield. Slow.")
@click.option("--backup-folder", type=_FOLDER, help="For --replay: run the backup's Python or policy file from here.")
@span_options
def command(
    data: Path,
    html: Path | None,
    as_json: bool,
    heads: tuple[str, ...],
    log: Any,
    replay: bool,
    backup_folder: Path | None,
    **span: Any,
) -> None:
    """Verify the journal and report on it. Exits 0 if it is clean, 1 with findings, and 2 if it could not run."""
    import orjson

    from gateway.audit import terminal
    from gateway.audit.report import audit
    from gateway.errors import UserError
    from gateway.journal import Head, Reader
    from gateway.journal.output import whole_file

    logged = [head for line in log or () for head in re.findall(r"(?<!\d)\d+:[0-9a-f]{64}\b", line)]
    if log and not logged:
        raise UserError(f"{log.name} holds no head of a journal.")
    published = [Head.parse(head) for head in (*heads, *logged)]
    with Reader(data) as reader:
        report = audit(reader, span_of(**span), published, replay=replay, backup_folder=backup_folder)
    click.echo(orjson.dumps(report) if as_json else terminal.render(report))
    if html:
        from gateway.audit import page

        with whole_file(html, reader.path) as file:
            file.write(page.render(report).encode())
        click.echo(f"Wrote {html}.", err=True)
    raise SystemExit(1 if report.findings else 0)
