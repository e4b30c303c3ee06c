"""Random sentences for property tests."""

from hypothesis import strategies as st

from treeprobe.graphs import Constituency, Dependencies, Sentence

WORDS = st.text(st.characters(categories=("L", "N", "P", "S")), min_size=1, max_size=5)


@st.composite
def dependencies(draw, count):
    order = draw(st.permutations(range(count)))
    heads = {word: order[draw(st.integers(0, place - 1))] if place else -1 for place, word in enumerate(order)}
    relations = tuple(draw(st.sampled_from(["nsubj", "obj", "det"])) for _ in order)
    return Dependencies(tuple(heads[word] for word in range(count)), relations)


@st.composite
def constituencies(draw, count):
    """Trees with unary chains and wide phrases, numbered as the bracket reader numbers them."""
    phrases = []

    def build(start, stop, depth):
        if stop - start == 1 and depth and (depth > 5 or draw(st.booleans())):
            return start
        inner = range(start + 1, stop)
        cuts = sorted(draw(st.sets(st.sampled_from(inner), min_size=depth > 5, max_size=4))) if inner else []
        children = [build(a, b, depth + 1) for a, b in zip([start, *cuts], [*cuts, stop])]
        phrases.append((draw(st.sampled_from(["S", "NP", "VP"])), children))
        return ~(len(phrases) - 1)

    build(0, count, 0)
    return Constituency.from_phrases(count, phrases)


@st.composite
def sentences(draw):
    words = tuple(draw(st.lists(WORDS, min_size=1, max_size=10)))
    return Sentence(words, draw(dependencies(len(words))), draw(constituencies(len(words))))


@st.composite
def mutations(draw, original):
    """Bytes with a few pieces cut, repeated or overwritten."""
    content = original
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(content)))
        stop = start + draw(st.sampled_from([0, 1, 2, 9, 60]))
        marks = st.sampled_from([b"", b"(", b")", b"\t", b"\n", b" ", b"-", b"0", b"7", b'"', b"_", b"*", b"|", b"["])
        content = (
            content[:start] + draw(marks | st.binary(max_size=3) | st.just(content[start:stop] * 2)) + content[stop:]
        )
    return content
