"""Pasted text is read as it was meant, or gets a question or a message."""

import pytest

from tests.service.explorer.using import MARKUP

US, GERMANY, FRANCE, SWITZERLAND, INDIA = "en-US", "de-DE", "fr-FR", "de-CH", "en-IN"
THREE = [1234.5, -2, 0.25]
CLAIMS = [1200, 950, 12500]

# What spreadsheets put on the clipboard, and other ways to write numbers.
CLEAR = [
    (US, "1234.5\n-2\n0.25", THREE),
    (US, "\nloss (€)\r\n1234.5\t\r\n\r\n−2\r\n2.5E-01\r\n", THREE),
    (US, "$1,234.50\r\n-$2.00\r\n$0.25\r\n", THREE),
    (US, " $1,234.50 \r\n $(2.00)\r\n $0.25 \r\n", THREE),
    (US, "$1,234.50 \n($2.00)\n$0.25 ", THREE),
    (US, '"1,234.50"\n"-2"\n"0.25"', THREE),
    (US, "1,200\r\n950\r\n12,500\r\n", CLAIMS),
    (US, "2023 losses\n1200\n950\n12500", CLAIMS),
    (US, "Losses, 2023; net\n1200\n950\n12500", CLAIMS),
    (US, "loss\n1200, 950, 12500", CLAIMS),
    (US, "1200,\n950,\n12500", CLAIMS),
    (US, "1200\n950\n12500,", CLAIMS),
    (US, "1.234\n2.345\n0.5", [1.234, 2.345, 0.5]),
    (US, "1.234\n2.340", [1.234, 2.34]),
    (US, "1.250.000\n950", [1250000, 950]),
    (US, "1,250,000", [1250000]),
    (US, "1.234,50 €\n-2,00 €\n0,25 €", THREE),
    (US, "1\u202f234,5\n-2\n0,25", THREE),
    (US, "1 200\t3 400", [1200, 3400]),
    (US, "1234.5\t-2\t.25", THREE),
    (US, "1234.5,-2,0.25", THREE),
    (US, "1234,5; -2; 0,25", THREE),
    (US, "100 200 300", [100, 200, 300]),
    (US, "[1234.5, -2,\n 0.25]", THREE),
    (US, "[1234.5  -2.\n 0.25]", THREE),
    (US, "[100,200,300]", [100, 200, 300]),
    (GERMANY, "1.200 €\r\n950 €\r\n12.500 €\r\n", CLAIMS),
    (GERMANY, "Schäden 2023\r\n1.200\r\n950\r\n12.500\r\n", CLAIMS),
    (GERMANY, "1.234,50\u00a0€\r\n-2,00\u00a0€\r\n0,25\u00a0€\r\n", THREE),
    (GERMANY, "1.234,50 EUR\n-2,00 EUR\n0,25 EUR", THREE),
    (GERMANY, "1,2345E+03\n-2\n0,25", THREE),
    (GERMANY, "1,234\n2,345", [1.234, 2.345]),
    (GERMANY, "1234.5\n-2\n0.25", THREE),
    (GERMANY, "12, 7, 31", [12, 7, 31]),
    (FRANCE, "1\u202f234,50\u00a0€\r\n-2,00\u00a0€\r\n0,25\u00a0€\r\n", THREE),
    (FRANCE, "1\u00a0200\n950\n12\u00a0500", CLAIMS),
    (FRANCE, "1 200\n3 400", [1200, 3400]),
    (FRANCE, "1 200\t3 400", [1200, 3400]),
    (FRANCE, "1,5 2,5", [1.5, 2.5]),
    (SWITZERLAND, "CHF 1’234.50\nCHF -2.00\nCHF 0.25", THREE),
    (INDIA, "₹12,34,567\n₹950", [1234567, 950]),
    (INDIA, "Rs.1,200\nRs. 950\nRs 12,500", CLAIMS),
    (US, " $1,200.00 \n $-   \n $ (2.00)", [1200, 0, -2]),
    (GERMANY, " 1.200,50 € \n -   € \n13,- €", [1200.5, 0, 13]),
    (SWITZERLAND, "Fr. 12.50\nFr. 13.–\nFr. -2.–", [12.5, 13, -2]),
    (US, " [1] 10 20 30\n [4] 40 50 60\n", [10, 20, 30, 40, 50, 60]),
    (GERMANY, "[1] 1234.50   -2.00\n[3]    0.25", THREE),
    (US, "c(1234.5, -2,\n0.25)", THREE),
    (US, "array([ 1.2345e+03, -2.0000e+00,\n        2.5000e-01], dtype=float32)", THREE),
    (US, "[np.float64(1234.5), np.int64(-2), np.float64(0.25)]", THREE),
    # Neither a total nor a heading.
    (US, "1\n2\n3", [1, 2, 3]),
    (US, "0\n0\n0\n0", [0, 0, 0, 0]),
    (US, "1, 2, 3, 6", [1, 2, 3, 6]),
    (US, "2023\n2019\n2021", [2023, 2019, 2021]),
    (US, "2023\n1500\n3100", [2023, 1500, 3100]),
    (US, "Total loss\n1200\n950\n12500", CLAIMS),
]
# The readings that are offered.
AMBIGUOUS = [
    (US, "1.200 €\n950 €\n12.500 €", [[1.2, 950, 12.5], CLAIMS]),
    (US, "1.200\n950\n12.345", [[1.2, 950, 12.345], [1200, 950, 12345]]),
    (US, "1.200\n12.500", [[1.2, 12.5], [1200, 12500]]),
    (GERMANY, "$1,234\n$950", [[1.234, 950], [1234, 950]]),
    (GERMANY, "1.234\n2.345", [[1234, 2345], [1.234, 2.345]]),
    (US, "2019,12\n2020,15", [[2019.12, 2020.15], [2019, 2020], [12, 15]]),
    (US, "year,claims\n2019,12", [[2019.12], [2019], [12]]),
    (US, "year,claims\n2019,12\n2020,05", [[2019.12, 2020.05], [2019, 2020], [12, 5]]),
    (GERMANY, "year,claims\n2019,12\n2020,15", [[2019.12, 2020.15], [2019, 2020], [12, 15]]),
    (US, "id,ms\n1,200\n2,300", [[1200, 2300], [1.2, 2.3], [1, 2], [200, 300]]),
    (US, "1 200\n3 400", [[1200, 3400], [1, 3], [200, 400]]),
    (US, "100,200,300", [[100200300], [100, 200, 300]]),
    (FRANCE, "1 200 3 400", [[1, 200, 3, 400], [1200, 3400]]),
    (US, "1\t2\n3\t4", [[1, 3], [2, 4]]),
    (US, "1\t2\n3\t\n\t6", [[1, 3], [2, 6]]),
    (US, "1\t\n3\t\n\t6", [[1, 3], [6]]),
    (US, "1.5,2.5\n3.5,4.5", [[1.5, 3.5], [2.5, 4.5]]),
    (US, "Ann\t12\nBob\t15", [[12, 15]]),
    (US, 'day,loss\n2024-01-31,"1,200.50"\n2024-02-01,7', [[1200.5, 7]]),
    (GERMANY, "Jahr;Schaden\n2019;1,5\n2020;2,5", [[2019, 2020], [1.5, 2.5]]),
    (US, "0    1.5\n1    2.5\nName: loss, dtype: float64", [[0, 1], [1.5, 2.5]]),
    (US, "loss\n$10.10\n$20.20\n$5.05\n$35.36", [[10.1, 20.2, 5.05], [10.1, 20.2, 5.05, 35.36]]),
    (US, "60\n10\n20\n30", [[10, 20, 30], [60, 10, 20, 30]]),
    (US, "2023\n10.5\n20.1", [[10.5, 20.1], [2023, 10.5, 20.1]]),
    (US, "2023\n1200\n950", [[1200, 950], [2023, 1200, 950]]),
]
UNREADABLE = [
    (US, "1\n\nn/a\n3", "Line 3, “n/a”, is not a number."),
    (US, "NaN\n1\n2", "Line 1"),
    (GERMANY, "#WERT!\n1\n2", "Line 1"),
    (US, "loss\neuros\n1", "Line 2"),
    (US, "1\n12%", "Line 2"),
    (US, "1\n0x10", "Line 2"),
    (US, "1\n1e999", "Line 2"),
    (US, "1\n1$5", "Line 2"),
    (US, "1\n2024-01-31", "Line 2"),
    (GERMANY, "1\n31.01.2024", "Line 2"),
    (US, "1\n12 34", "Line 2"),
    (US, "1.5\n2,5", "Line 2, “2,5”, is not a number with a decimal point."),
    (US, "1, 2, three", "Line 1, “three”, is not a number."),
    (US, "1;2\n3;4;5", "Line 2, “3;4;5”, does not have 2 columns"),
    (US, "$10\n20\n€30", "Line 3, “€30”, is not in $, as line 1 is."),
    (US, "1\n-\n2", "Line 2"),
    (US, "array([1, 2, ..., 9])", "“...”, is not a number"),
    (US, "[1] 1 2\n[3] NA 4", "Line 2, “NA”"),
    (US, "[]", "There are no numbers"),
    (US, "1" * 100_000 + "x", "Line 1"),
]


def misread(explorer, cases, key):
    """The cases whose outcome is not the expected one, each with its outcome."""
    outcomes = explorer.call(
        "fitting/paste.js",
        """import("./explorer/fitting/formats.js").then(({ formatOfLocale }) =>
          argument.map(([locale, text]) => {
            const { data, readings, problem } = module.readPaste(text, formatOfLocale(locale));
            return { data: data?.values, readings: readings?.map((x) => x.values), problem };
          }))""",
        [list(case) for case in cases],
    )
    return [
        (locale, text[:80], outcome)
        for (locale, text, expected), outcome in zip(cases, outcomes, strict=True)
        if not (expected in (outcome[key] or "") if key == "problem" else expected == outcome[key])
    ]


@pytest.mark.parametrize(
    ("cases", "key"),
    [(CLEAR, "data"), (AMBIGUOUS, "readings"), (UNREADABLE, "problem")],
    ids=["clear", "ambiguous", "unreadable"],
)
def test_pasted_text(explorer, cases, key):
    assert not (wrong := misread(explorer, cases, key)), "\n".join(map(str, wrong))


def test_a_question_is_answered_and_the_fit_goes_on(explorer):
    explorer.visit("family=normal")
    explorer.fit("1.200 €\n950 €\n12.500 €")
    assert "Line 1, “1.200 €”" in explorer.text("#question")
    assert not explorer.shows("#estimates")
    explorer.press("#readings button:has-text('decimal comma')")
    assert explorer.text("#reading output") == "1200; 950; 12500"
    assert explorer.rows("#estimated")["loc"][0] == "4883"
    assert explorer.page.input_value("#format").startswith("1.234,5")


def test_a_tables_heading_and_summary_rows_are_not_fitted_unasked(explorer):
    explorer.visit("family=normal")
    rows = ["shop\t2023", *(f"shop {x}\t{x}" for x in range(1, 8)), "closed\t"]
    explorer.fit("\n".join([*rows, "Total\t28", "Average\t4"]))
    explorer.press("#readings button")
    assert "“2023”, may be a year that heads the column. 2 more" in explorer.text("#question")
    assert not explorer.shows("#estimates")
    explorer.press("#readings button:has-text('leave them out')")
    assert explorer.text("#estimates h2") == "Normal, fitted to 7 numbers"
    assert explorer.text("#reading output") == "1; 2; 3; 4; …; 7"
    assert "Empty cells skipped: 1. Lines left out: 1, 10 and 11." in explorer.text("#reading")
    explorer.fit("1\n2\n3\n6")
    explorer.press("#readings button:has-text('keep it')")
    assert explorer.text("#estimates h2") == "Normal, fitted to 4 numbers"


def test_the_format_can_be_chosen_and_a_question_goes_with_its_text(explorer):
    explorer.paste("1,200\n950")
    assert explorer.text("#reading output") == "1200; 950"
    explorer.page.select_option("#format", index=1)
    assert explorer.text("#reading output") == "1.2; 950"
    explorer.page.select_option("#format", index=0)
    explorer.paste("year,claims\n2019,12")
    assert "Column 2, “claims”" in explorer.text("#readings")
    explorer.paste("3\n4")
    assert (explorer.text("#question"), explorer.text("#readings")) == ("", "")


def test_pasted_text_stays_text(explorer):
    for text, place in [
        (f"1\n{MARKUP}", "#paste-problem"),
        (f"{MARKUP}\n1\n2", "#reading"),
        (f"{MARKUP}\tb\n1\t2", "#readings"),
    ]:
        explorer.paste(text)
        assert MARKUP in explorer.text(place)
        assert explorer.page.locator("main img").count() == 0
