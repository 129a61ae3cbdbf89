import tarfile

import numpy as np
import pandas as pd
import pytest
import torch

import gcnlab
from gcnlab import InputError


def named(data, items=slice(None)):
    heads, tails = data.ids[data.typed.index[:, items]]
    relations = np.array(data.typed.names)[data.typed.types[items]].tolist()
    return set(zip(heads, relations, tails, strict=True))


def rows_of(frame):
    return set(frame.itertuples(index=False, name=None))


def notes(data):
    return {note.kind: note.count for note in data.notes}


def write_parts(folder, **parts):
    folder.mkdir(exist_ok=True)
    for name, frame in parts.items():
        frame.to_csv(folder / f"{name}.txt", sep="\t", header=False, index=False)
    return folder


@pytest.mark.parametrize(
    ("header", "order", "options"),
    [
        (["head", "relation", "tail"], [0, 1, 2], {}),
        (["object", "subject", "predicate"], [2, 0, 1], {"task": "triples"}),
        (["who", "how", "whom"], [0, 1, 2], {"relation": "how"}),
        (["b", "a", "kind"], [2, 0, 1], {"relation": -1, "source": "a"}),
        (False, [0, 1, 2], {"task": "triples"}),
        (False, [0, 2, 1], {"task": "triples"}),
        (False, [1, 0, 2], {"task": "triples"}),
    ],
)
def test_a_table_gives_the_same_data_in_any_layout(facts, tmp_path, header, order, options):
    facts.iloc[::-1, order].to_csv(tmp_path / "facts.csv", header=header, index=False)
    data = gcnlab.load(edges=tmp_path / "facts.csv", **options)
    assert named(data) == rows_of(facts)
    assert data.fingerprint == gcnlab.load(edges=facts).fingerprint
    assert gcnlab.load(**data.options).fingerprint == data.fingerprint


def test_names_stay_as_typed_and_loops_are_kept(tmp_path):
    rows = [
        ("001", "NA", "1"),
        ("1", "NA", "1"),
        ("é, b", "=x", "001"),
        ("1", "NA", "1"),
        ("1", "Na.", "1"),
    ]
    pd.DataFrame(rows, columns=["head", "relation", "tail"]).to_csv(tmp_path / "t.csv", index=False)
    data = gcnlab.load(edges=tmp_path / "t.csv")
    assert named(data) == set(rows)
    assert notes(data)["repeated_triples"] == notes(data)["alike_relations"] == 1


def test_a_folder_an_archive_and_a_split_column_agree(facts, tmp_path):
    parts = {"train": facts[:150], "valid": facts[150:190], "test": facts[190:]}
    folder = write_parts(tmp_path / "kg", **parts)
    with tarfile.open(tmp_path / "kg.tar.gz", "w:gz") as archive:
        archive.add(folder, "inner")
    data = gcnlab.load(folder)
    for name, frame in parts.items():
        assert named(data, getattr(data.split(3, 0), name)) == rows_of(frame)
    marked = pd.concat([frame.assign(fold=name) for name, frame in parts.items()])
    others = gcnlab.load(tmp_path / "kg.tar.gz"), gcnlab.load(edges=marked, split="fold")
    assert {other.fingerprint for other in others} == {data.fingerprint}


def test_what_sets_held_out_triples_apart_is_counted(tmp_path):
    def table(*texts):
        return pd.DataFrame([text.split() for text in texts])

    train, test = table("a r b", "b r c", "c s a"), table("a r b", "c r b", "x r a", "a t c")
    data = gcnlab.load(write_parts(tmp_path, train=train, valid=table("a r c"), test=test))
    kinds = "shared_triples reversed_triples unseen_entities unseen_in_test unseen_relations"
    assert notes(data) == dict.fromkeys([*kinds.split(), "first_triple"], 1)
    assert ("a", "r", "b") in named(data, data.split(0, 0).train) - named(
        data, data.split(0, 0).test
    )


def test_a_drawn_split_keeps_its_test_part_and_each_reverse_with_its_triple(facts):
    data = gcnlab.load(edges=facts)
    first, second = data.split(0, 0), data.split(1, 0)
    assert first.test.tolist() == second.test.tolist()
    assert first.valid.tolist() != second.valid.tolist()
    assert sorted(np.concatenate([*vars(first).values()])) == list(range(len(facts)))
    for part in vars(first).values():
        mutual = {triple for triple in named(data, part) if triple[1] == "works with"}
        assert mutual and mutual == {triple[::-1] for triple in mutual}


def test_without_a_validation_file_training_supplies_it(facts, tmp_path):
    data = gcnlab.load(write_parts(tmp_path, train=facts[:200], test=facts[200:]))
    split = data.split(0, 0)
    assert named(data, split.test) == rows_of(facts[200:])
    assert named(data, split.train) | named(data, split.valid) == rows_of(facts[:200])


def test_a_pyg_graph_holds_triples():
    from torch_geometric.data import Data

    graph = Data(
        edge_index=torch.tensor([[0, 1], [1, 2]]), edge_type=torch.tensor([4, 0]), num_nodes=3
    )
    assert named(gcnlab.load(graph, task="triples")) == {("0", "4", "1"), ("1", "0", "2")}


@pytest.mark.parametrize(
    ("edit", "options", "message"),
    [
        (
            lambda t: t.assign(tail=t["tail"].mask(t.index == 5)),
            {},
            "row 6: column 'tail' is empty",
        ),
        (lambda t: t[:0], {}, "has no triples"),
        (lambda t: t[["head", "tail"]], {}, "takes three columns"),
        (None, {"weight": "relation"}, "--weight cannot act"),
        (None, {"label": "relation"}, "--label cannot act"),
        (None, {"relation": "head", "source": "head"}, "cannot be two parts"),
        (None, {"split": "per-class:5"}, "takes own, a column, or shares"),
        (None, {"split": "own"}, "no split of its own"),
    ],
)
def test_bad_input_is_refused(facts, edit, options, message):
    with pytest.raises(InputError, match=message):
        gcnlab.load(edges=edit(facts) if edit else facts, task="triples", **options)


def test_a_damaged_archive_is_refused(tmp_path):
    (tmp_path / "kg.tar.gz").write_bytes(b"\x1f\x8b nothing")
    with pytest.raises(InputError, match=r"cannot read kg\.tar\.gz"):
        gcnlab.load(tmp_path / "kg.tar.gz")


@pytest.mark.parametrize(
    ("name", "sizes", "unseen"),
    [
        ("umls", (135, 46, 5216, 652, 661), None),
        ("kinship", (104, 25, 8544, 1068, 1074), None),
        ("fb15k237", (14_541, 237, 272_115, 17_535, 20_466), 28),
    ],
)
def test_the_published_sizes(real_data, name, sizes, unseen):
    real_data(name)
    found = gcnlab.check(name)
    assert (found.nodes, found.relations, *found.split_sizes) == sizes
    assert notes(found).get("unseen_in_test") == unseen
