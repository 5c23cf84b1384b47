"""Small tables, for a terminal or a notebook. Users' text in them stays text."""


def printable(value: object) -> str:
    """Quoted if it has control characters, or spaces that would not be seen."""
    text = str(value)
    return text if text.isprintable() and text == text.strip() and text else repr(text)


def aligned(rows: list[list[str]]) -> str:
    """Each row's last cell is free text, of any width. Those before it are set to the right."""
    widths = [max(map(len, cells)) for cells in zip(*(row[:-1] for row in rows), strict=True)]
    return "\n".join("  ".join([*map(str.rjust, row[:-1], widths), row[-1]]) for row in rows)


def html_table(rows: list[list[str]], caption: str) -> str:
    """As `aligned`. The first row is the heading."""
    from html import escape

    def line(cells: list[str], tag: str) -> str:
        *numbers, text = map(escape, cells)
        left = f'<{tag} style="text-align: left">{text}</{tag}>'
        return f"<tr>{''.join(f'<{tag}>{cell}</{tag}>' for cell in numbers)}{left}</tr>"

    # The classes keep a notebook from typesetting what lies between two dollar signs.
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{escape(caption)}</caption>'
        f"{line(rows[0], 'th')}{''.join(line(row, 'td') for row in rows[1:])}</table>"
    )
