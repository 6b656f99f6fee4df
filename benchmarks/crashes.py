"""kill -9 at random moments while files arrive: python -m benchmarks.crashes [KILLS [FILES]]"""

import sys

from tests.support.crashes import crash
from tests.support.mail_server import MailServer
from tests.support.sites import fresh_site


def main(kills=100, files=3000):
    with fresh_site() as site, fresh_site() as calm, MailServer() as server:
        found = crash(site, calm, server, kills, files)
    print(f"{kills} kills, {files} files: stored once, same verdicts, all mailed; {found.mails_again} mails came again")
    print(f"{found.revisions} revisions reached the LIMS once and whole; {found.handovers_cut} kills cut a handover")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
