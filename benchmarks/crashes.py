"""kill -9 while files of real size arrive: python -m benchmarks.crashes [KILLS [FILES]]"""

import sys
import tempfile
from pathlib import Path

from tests.support.crashes import crash, crash_in_migration
from tests.support.mail_server import MailServer
from tests.support.site import Site
from tests.support.sites import qcal


def main(kills=1000, files=2700):
    """One kill in ten is aimed at a migration."""
    with tempfile.TemporaryDirectory() as name, MailServer() as server:
        folder, in_migration = Path(name), kills // 10
        cut = crash_in_migration(folder, in_migration)
        print(f"{in_migration} kills of an upgrade: {cut} inside its migration; each site then verified", flush=True)
        found = crash(Site(folder / "site", 701), Site(folder / "other"), qcal(), server, kills - in_migration, files)
    print(f"{kills - in_migration} kills, {files} files: each stored once, the same verdicts, every report mailed")
    print(f"  {found.mails_again} mails came again, with their Message-ID")
    print(f"  {found.revisions} revisions reached the LIMS once; {found.handovers_cut} kills cut a handover short")
    print(f"  {found.backups_cut} kills cut a backup short; the oldest and the newest backup were restored")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
