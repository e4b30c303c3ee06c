"""What people use instead, each with its inputs built ahead of the timing.

A peer starts from one of our classifiers' weights, so that their outputs can be compared.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from treeprobe.graphs.dgl_graphs import import_dgl
from treeprobe.graphs.forest import Indices
from treeprobe.models.backends.dgl import propagate
from treeprobe.models.batch import Batcher
from treeprobe.models.cells import BinaryCell, ChildSumCell, Fields
from treeprobe.tasks.classification.model import Classifier


class Peer(nn.Module):
    """Maps sentence numbers to vectors. Row 0 of its vectors is zeros, for nodes without an input."""

    def __init__(self, model: Classifier, batcher: Batcher):
        super().__init__()
        every_row = model.embedding(np.arange(len(model.embedding.vocabulary))).detach()
        self.vectors = nn.Embedding.from_pretrained(nn.functional.pad(every_row, (0, 0, 1, 0)))
        self.source: Any = (model.encoder,)  # in a tuple, so that its parameters are not ours
        self.batcher, self.rows = batcher, batcher.type_rows + 1
        self.example: Callable[[int], Any] = cache(self.build_example)

    @property
    def device(self) -> torch.device:
        return self.batcher.embedding.device

    def prepare(self, chosen: Indices) -> None:
        """Build these sentences' inputs now, outside the timing."""
        for number in chosen.tolist():
            self.example(number)

    def tree(self, number: int) -> tuple[Any, Tensor]:
        """One sentence's forest, and each node's row of the vectors."""
        corpus, chosen = self.batcher.corpus, np.array([number])
        forest = corpus.forest(next(iter(corpus.trees)), chosen)
        return forest, torch.tensor(np.append(self.rows[corpus.words(chosen)[0]], 0)[forest.word])

    def build_example(self, number: int) -> Any:
        raise NotImplementedError

    def encode(self, examples: list[Any]) -> Tensor:
        raise NotImplementedError

    def forward(self, chosen: Indices) -> Tensor:
        return self.encode([self.example(number) for number in chosen.tolist()])


class _OrderedBinaryCell(BinaryCell):
    """Spared our cell's sorting of mail: every inner node has two children, and the left edge comes first."""

    def message(self, edges: Any) -> Fields:
        return {"h": edges.src["h"], "c": edges.src["c"]}

    def reduce(self, nodes: Any) -> Fields:
        h, c = nodes.mailbox["h"], nodes.mailbox["c"]
        iou, f = nn.functional.linear(h.flatten(1), self.U).split(3 * self.hidden_size, dim=1)
        forget = (nodes.data["f"][:, None] + f.view_as(c)).sigmoid()
        return {"iou": nodes.data["iou"] + iou, "c": (forget * c).sum(1)}


class PropNodesTopo(Peer):
    """DGL's ``prop_nodes_topo``, over graphs that are built ahead and joined by ``dgl.batch`` at each step."""

    def __init__(self, model: Classifier, batcher: Batcher):
        super().__init__(model, batcher)
        cell = self.source[0].layer.cell
        self.cell = (_OrderedBinaryCell if isinstance(cell, BinaryCell) else ChildSumCell)(
            cell.W.shape[1], cell.hidden_size
        )
        self.cell.load_state_dict(cell.state_dict())

    def build_example(self, number: int) -> Any:
        forest, rows = self.tree(number)
        children = forest.edges()[0]
        children = children[np.argsort(forest.slot[children], kind="stable")]
        graph = import_dgl().graph((children, forest.parent[children]), num_nodes=len(forest))
        graph.ndata["row"] = rows
        return graph, int(forest.roots[0])

    def encode(self, examples: list[Any]) -> Tensor:
        graphs, roots = zip(*examples)
        graph = import_dgl().batch(graphs)
        sizes = graph.batch_num_nodes()
        graph = graph.to(self.device)
        return propagate(self.cell, graph, self.vectors(graph.ndata["row"]))[
            sizes.cumsum(0) - sizes + torch.tensor(roots)
        ]


class PytorchTreeLSTM(Peer):
    """The ``pytorch-tree-lstm`` package, which has the child-sum cell only."""

    def __init__(self, model: Classifier, batcher: Batcher):
        from treelstm import TreeLSTM

        super().__init__(model, batcher)
        cell = self.source[0].layer.cell
        self.lstm = TreeLSTM(cell.W.shape[1], cell.hidden_size)
        state = {}
        for name, tensor in {"W_{}.weight": cell.W, "U_{}.weight": cell.U, "W_{}.bias": cell.b}.items():
            state[name.format("iou")], state[name.format("f")] = tensor.split(3 * cell.hidden_size)
        self.lstm.load_state_dict(state)

    def build_example(self, number: int) -> Any:
        forest, rows = self.tree(number)
        children, parents = forest.edges()
        edges = np.stack([parents, children], axis=1)[np.argsort(parents, kind="stable")]
        arrays = {"node_order": forest.height, "edge_order": forest.height[edges[:, 0]], "adjacency_list": edges}
        tensors = {name: torch.tensor(array, device=self.device) for name, array in arrays.items()}
        return {"features": rows.to(self.device), **tensors}, int(forest.roots[0])

    def encode(self, examples: list[Any]) -> Tensor:
        from treelstm import batch_tree_input

        trees, roots = zip(*examples)
        batch = batch_tree_input(trees)
        structure = batch["node_order"], batch["adjacency_list"], batch["edge_order"]
        h: Tensor = self.lstm(self.vectors(batch["features"]), *structure)[0]
        return h[np.cumsum(batch["tree_sizes"]) - batch["tree_sizes"] + roots]


class Recursion(Peer):
    """A node at a time, children first, with each sentence's input products made at once."""

    def __init__(self, model: Classifier, batcher: Batcher):
        super().__init__(model, batcher)
        self.cell = self.source[0].layer.cell

    def build_example(self, number: int) -> Any:
        forest, rows = self.tree(number)
        children: list[list[int]] = [[] for _ in range(len(forest) + 1)]  # the last collects the root
        for node in np.argsort(forest.slot, kind="stable").tolist():
            children[forest.parent[node]].append(node)
        # The order in which a recursion would finish the nodes, without its limit on depth.
        return rows.to(self.device), [(node, children[node]) for node in np.argsort(forest.height).tolist()]

    def encode(self, examples: list[Any]) -> Tensor:
        cell, roots = self.cell, []
        cut, binary = 3 * cell.hidden_size, isinstance(cell, BinaryCell)
        u_iou, u_f = cell.U.split(cut)
        for rows, nodes in examples:
            inputs = nn.functional.linear(self.vectors(rows), cell.W, cell.b).unbind()
            hs: dict[int, Tensor] = {}
            cs: dict[int, Tensor] = {}
            for node, children in nodes:
                iou, f = inputs[node].split(cut)
                if children:
                    h, c = (torch.stack([states[child] for child in children]) for states in (hs, cs))
                    iou = iou + u_iou @ (h.flatten() if binary else h.sum(0))
                    f = f + ((u_f @ h.flatten()).view_as(c) if binary else h @ u_f.T)
                i, o, u = iou.chunk(3)
                cs[node] = i.sigmoid() * u.tanh()
                if children:
                    cs[node] = cs[node] + (f.sigmoid() * c).sum(0)
                hs[node] = o.sigmoid() * cs[node].tanh()
            roots.append(hs[nodes[-1][0]])
        return torch.stack(roots)


class PackedLSTM(Peer):
    """A bidirectional ``torch.nn.LSTM`` over a packed batch, read at the focus word."""

    def __init__(self, model: Classifier, batcher: Batcher):
        super().__init__(model, batcher)
        encoder = self.source[0]
        self.lstm = nn.LSTM(encoder.config.input_size, encoder.config.hidden_size, bidirectional=True)
        state = {}
        for suffix, cell in (("", encoder.rightwards.cell), ("_reverse", encoder.leftwards.cell)):
            parts = {"weight_ih": cell.W, "weight_hh": cell.U, "bias_ih": cell.b, "bias_hh": torch.zeros_like(cell.b)}
            for name, tensor in parts.items():
                i, o, u, f = tensor.chunk(4)
                state[f"{name}_l0{suffix}"] = torch.cat([i, f, u, o])
        self.lstm.load_state_dict(state)

    def build_example(self, number: int) -> Any:
        corpus = self.batcher.corpus
        return torch.tensor(self.rows[corpus.words(np.array([number]))[0]]), int(corpus.focus[number])

    def encode(self, examples: list[Any]) -> Tensor:
        sentences, focus = zip(*examples)
        packed: Any = nn.utils.rnn.pack_sequence(list(sentences), enforce_sorted=False)
        packed = packed.to(self.device)
        states: Tensor = self.lstm(packed._replace(data=self.vectors(packed.data)))[0].data
        # Straight from the packed rows: unpacking them first would cost a copy per word position.
        first_row = packed.batch_sizes.cumsum(0) - packed.batch_sizes
        rows: Tensor = first_row[list(focus)].to(self.device) + packed.unsorted_indices
        return states[rows]
