"""The program that `pdf.as_pdf` runs: HTML on standard input, PDF on standard output."""

import sys

import plutoprint


class NoResources(plutoprint.ResourceFetcher):
    """A report is one file. Nothing that it names is fetched, from the network or the disk."""

    def fetch_url(self, url: str) -> plutoprint.ResourceData:
        return plutoprint.ResourceData(b"", "text/plain")


def main() -> None:
    book = plutoprint.Book(plutoprint.PAGE_SIZE_A4, plutoprint.PAGE_MARGINS_NARROW)
    book.custom_resource_fetcher = NoResources()
    book.load_html(sys.stdin.buffer.read().decode())
    book.write_to_pdf_stream(sys.stdout.buffer)


if __name__ == "__main__":
    main()
