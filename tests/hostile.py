"""A model whose names would do harm if anything read them as code."""

import explorer as fx

HOSTILE_NAMES = [
    "</script><script>window.struck = 1</script>",
    '<img src=x onerror="window.struck = 1">',
    'a"]; evil -> node; "\\',
    "=1+1",
    "<<b>&amp;$x$ [red]'</b>>",
]


def hostile_model():
    g = fx.GraphBuilder(HOSTILE_NAMES[0])
    value = g.input("<x>", (4, 4))
    for name in HOSTILE_NAMES:
        value = g.op(name, value, name=name, shape=(4, 4))
    return g.build(value)
