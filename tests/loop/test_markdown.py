from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from misstep_analysis.markdown import inert

PIECES = [*"\\`*_[]()<>#+-!|~&;=:.\n ", "1", "12", "a", "amp", "http://a.example", "好"]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join).filter(str.strip))
def test_any_text_is_read_back_as_one_plain_paragraph(text):
    opening, line, _ = MarkdownIt().enable(["table", "strikethrough"]).parse(inert(text))
    assert opening.type == "paragraph_open"
    assert [(token.type, token.content) for token in line.children] == [("text", " ".join(text.split()))]
