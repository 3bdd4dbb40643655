def walk(expression):
    """The node and all below it, in the order of the source."""
    pending = [expression]
    while pending:
        yield (node := pending.pop())
        pending.extend(reversed(node.children))
