import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailweir.message import limits
from mailweir.message.html import read_page, sheet
from mailweir.message.html.declarations import is_simple, parse_fully, parse_simple


def page(html, doctype="<!doctype html>"):
    return read_page(doctype + html, limits.Overruns())


@pytest.mark.parametrize(("html", "text"), [
    ("<p>pass<b>word</b></p><p>next</p>", "password\nnext"),
    ("a<br>b<div>c</div><table><tr><td>d<td>e</table>", "a\nb\nc\nd\ne"),
    ("pass<!-- x -->wo<madeup>rd", "password"),
    ("<title>t</title><script>s</script><style>p{}</style><template>u</template>a", "a"),
    ("a &amp; b&nbsp;&#99;\n\t d", "a & b c d"),
    ("pass<div style='display:inline'>word</div>", "password"),
    ("a<span style='display:block'>b</span>", "a\nb"),
    ("<desc>a</desc> <metadata>b", "a b"),
    ("pass<div hidden>x</div>word", "password"),
    ("<input type=submit value='Sign in'>", "Sign in"),
    ("<div style='font-size:0'><b style='font-size:9px'>a</b> <b style='font-size:9px'>b", "a b"),
])  # fmt: skip
def test_tags_split_words_only_where_a_browser_does(html, text):
    assert page(html).text == text


@pytest.mark.parametrize("style", [
    "display:none", "DISPLAY : NONE", "display:block;display:none", "display:none;display:bogus",
    "display:none!important;display:block", "display:/* c */none", "d\\69splay:n\\6f ne",
    "display&#58;none", "opacity:0", "opacity:0.0", "opacity:0%", "visibility:hidden",
    "color:transparent", "color:rgba(1,2,3,0)", "color:rgb(1 2 3 / 0%)", "color:#ffffff00",
    "font-size:0", "font-size:1px", "font-size:.5pt", "font-size:0.01em", "font:0/0 a",
    "font:bold 1px serif", "max-height:0;overflow:hidden", "width:0;overflow-x:hidden",
    "position:absolute;left:-9999px", "position:absolute;clip:rect(0,0,0,0)",
    "clip-path:inset(50%)", "transform:scale(0)", "text-indent:-9999px", "margin-left:-5000px",
    "font-family:&quot;a;b&quot;;display:none",
])  # fmt: skip
def test_styles_that_hide(style):
    found = page(f'<p>seen</p><div style="{style}">salt</div>')
    assert (found.text, found.hidden_text) == ("seen", "salt")


@pytest.mark.parametrize("style", [
    "display:none;display:block", "/* display:none */", "font-family:'a;display:none;'",
    "background:url(a;display:none;)", "opacity:0.5", "color:white;background:white",
    "color:rgba(0,0,0,0.5)", "color:rgb(0,0,0)", "font-size:2px", "font-size:0;font:12px a",
    "font:400 12px a", "height:0", "overflow:hidden", "left:-9999px", "mso-hide:all",
    "height:0;overflow:hidden;min-height:50px", "height:0;overflow:hidden;padding-bottom:50%",
    "height:0;overflow:hidden;display:inline", "color:transparent;background-clip:text",
    "opacity:0;animation:appear 1s forwards", "display:none;display:var(--d)", "margin-left:-100%",
    "display:none;all:initial", "margin-left:-1000px;padding-left:1000px", "font-size:1px;zoom:16",
    "color:transparent;-webkit-text-fill-color:red", "font-size:" + "1" * 20_000 + "!",
])  # fmt: skip
def test_styles_that_only_seem_to_hide(style):
    assert page(f'<div style="{style}">lure</div>').text == "lure"


@pytest.mark.parametrize(("outer", "inner", "shown"), [
    ("font-size:0", "font-size:14px", True),
    ("font-size:0", "font-size:1rem", True),
    ("font-size:0", "font-size:200%", False),
    ("visibility:hidden", "visibility:visible", True),
    ("color:transparent", "color:#333", True),
    ("color:transparent", "color:inherit", False),
    ("display:none", "display:block", False),
    ("opacity:0", "opacity:1", False),
    ("text-indent:-9999px", "text-indent:0", True),
    ("height:0;overflow:hidden", "height:99px", False),
    ("height:0;overflow:hidden", "position:absolute", True),
    ("position:relative;left:-1000px", "position:relative;left:1000px", True),
])  # fmt: skip
def test_only_inherited_hiding_can_be_undone(outer, inner, shown):
    assert page(f'<div style="{outer}"><p style="{inner}">word').text == "word" * shown


def test_browser_defaults_undo_inherited_hiding():
    assert page("<p style='color:transparent'><a href=x>lure</a>").text == "lure"
    assert page("<p style='font-size:0'><font size=3>lure</font>").text == "lure"
    table = "<div style='font-size:0'><table><tr><td>word</table></div>"
    assert (page(table, doctype="").text, page(table).text) == ("word", "")


@pytest.mark.parametrize(("css", "shown"), [
    ("p{display:none}", False),
    (".a{display:none}", False),
    ("#i{font-size:1px}", False),
    ("h1, p.a.b {display:none}", False),
    ("@import url('x;y'); /* } */ .a{display:none}", False),
    ("<!-- .a{display:none} -->", False),
    (".a{max-height:0} .b{overflow:hidden}", False),
    ("#i{display:none} .a{display:block}", False),
    (".a{display:none} @media print{.other{display:block}}", False),
    (".a{display:none} @media print{p[class=other]{display:block}}", False),
    (".a{display:none!important} @media print{.a{display:block}}", False),
    (".a.other{display:none}", True),
    (".A{display:none}", True),
    (".a{display:none} .b{display:block}", True),
    ("#i{display:block} .a{display:none}", True),
    ("@media print{.a{display:none}}", True),
    ("@font-face{display:none} .x{content:'} .a{display:none}'}", True),
    (".a{display:none} @media screen{.a{display:block}}", True),
    (".a{display:none} body > p:not(.x){display:block}", True),
    (".a{display:none} [id]{display:block}", True),
    (".a{display:none; @media screen{display:block}}", True),
    (".a,p:unknown{display:none}", True),
    (".a,.1b{display:none}", True),
    ("nav .a{display:none}", True),
    (".a:hover{display:none}", True),
])  # fmt: skip
def test_style_sheets(css, shown):
    assert page(f"<style>{css}</style><p class='a b' id=i>word</p>").text == "word" * shown


def test_an_uncertain_rule_never_hides():
    css = "<style>a[x-detected]{font-size:inherit!important}</style>"
    assert page(f"{css}<div style='font-size:0'><a style='font-size:13px'>lure").text == "lure"


def test_a_sheet_for_print_hides_nothing():
    assert page("<style media=print>p{display:none}</style><p>lure").text == "lure"


def test_styles_too_costly_to_evaluate_hide_nothing_and_say_so():
    overruns = limits.Overruns()
    html = f"<p style='display:none;color:{'(' * 5000}'>lure"
    assert read_page(html, overruns).text == "lure"
    assert overruns == [limits.STYLE_WORK]


@pytest.mark.parametrize("selector", ["p", "body p"])
def test_a_long_rule_is_paid_for_by_each_element_that_it_reaches(selector):
    overruns = limits.Overruns()
    elements = "".join(f"<p style='font-size:0;top:{n}px'>" for n in range(1_000))
    read_page(f"<style>{selector}{{{'color:red;' * 2_000}}}</style>{elements}", overruns)
    assert overruns == [limits.STYLE_WORK]


def test_markup_is_counted():
    markup = page(
        "<form></form><img src=a.png>"
        "<img src='https://t.example/p' width=1 height=1>pass<i hidden>x</i>word"
    ).markup
    assert markup.forms == 1
    assert (markup.images, markup.tracking_pixels, markup.split_words) == (1, 1, 1)


STYLE_PIECES = [
    "display", "color", "font-size", "font-family", "none", "RED", "0", "1px", ":", ":", ";", ";",
    " ", "\n", "!important", "! important", "'a b'", '"c"', "rgb(1,2,3)", "url(a/b)", "/", ",",
]  # fmt: skip


@given(st.lists(st.sampled_from(STYLE_PIECES), max_size=14).map(" ".join))
def test_the_quick_style_parser_agrees_with_the_full_one(style):
    def without_quoting(declarations):
        return [each._replace(value=each.value.replace("'", '"')) for each in declarations]

    assert is_simple(style)
    assert without_quoting(parse_simple(style)) == without_quoting(parse_fully(style))


HTML_PIECES = [
    "<p>", "</p>", "<b hidden>", "</b>", "<div style='font-size:0'>", "<i style='font-size:9px'>",
    "</div>", "<table><td>", "</table>", "<a href=x class=c>", "<br>", " word ", " word ",
]  # fmt: skip


@given(
    st.lists(st.sampled_from(HTML_PIECES)), st.text(".c{}:;,@()[]'\"\\/* displaynoe", max_size=60)
)
def test_every_word_is_either_shown_or_hidden(pieces, css):
    found = page(f"<style>{css}</style>" + "".join(pieces))
    assert (found.text + found.hidden_text).count("word") == pieces.count(" word ")


def test_classes_cost_nothing_where_no_rule_asks_for_one():
    overruns = limits.Overruns()
    elements = "".join(f"<p class=c{n}>" for n in range(1_100))
    read_page(f"<style>{'p{margin:0}' * 400}</style>{elements}", overruns)
    assert not overruns


def test_each_rule_is_parsed_once_however_many_there_are(monkeypatch):
    parsed = []
    monkeypatch.setattr(sheet, "gist_of", lambda body: parsed.append(body) or "")
    page("<style>*{a:1}*{a:2}.c{a:3}</style>" + "".join(f"<p class='c d{n}'>" for n in range(9)))
    assert sorted(parsed) == ["a:1", "a:2", "a:3"]


@given(st.lists(st.sampled_from([*HTML_PIECES, "<br hidden>", "<br style='display:inline'>", "\xa0", "\t", "  "])))  # fmt: skip
def test_a_line_break_reads_as_an_empty_block_does_and_blanks_are_single(pieces):
    html = "".join(pieces)
    found, plain = page(html), page(re.sub("<br(.*?)>", r"<text\1></text>", html))
    assert (found.text, found.hidden_text) == (plain.text, plain.hidden_text)
    for line in (*found.text.split("\n"), found.hidden_text):
        assert line == " ".join(line.split())
