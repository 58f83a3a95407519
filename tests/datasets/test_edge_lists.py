import gzip

import networkx as nx
import numpy as np
import pytest

from crossres.datasets.edge_lists import read_clusters, read_edges, read_node_weights

EDGES = {("07", "7"): 2.5, ("7", "NA"): 1000.0}


@pytest.fixture
def write(tmp_path):
    def write(text, encoding="utf-8"):
        path = tmp_path / "file.csv"
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.mark.parametrize(
    "text",
    [
        "source,target,weight\n07,7,2.5\n7,NA,1e3\n",
        "\ufeffSource;TARGET;Weight\r\n07;7;2,5\r\n;;\r\n7;NA;1000\r\n",
        "Edges from source to target\n\nfrom\tto\tEdge weight\n07\t7\t2.5\n\n7\tNA\t1000",
        'weight, note, "target", source,\n2.5, "a, b", 7, 07,\n1000,,NA,7,\n',
        ",src,dst,w\n0,07,7,2\n1,7,NA,1000\n,src,dst,w\n# more, later\n2,07,7,0.5\n",
        "2024 12\nsource target weight\n07 7 2.5\n7 NA 1000\n",
        "07 7 2.5\n\n% KONECT's comment\n7\tNA\t1e3\n",
        "u  v  weight\n07 7  2.5\n7  NA 1000\n",
    ],
)
def test_ways_of_saving_one_graph(write, text):
    assert read_edges(write(text), directed=True) == EDGES


@pytest.mark.parametrize("data", [True, False, ["weight"]])
@pytest.mark.parametrize(("name", "nodes"), [("graph.edgelist", "abc"), ("graph.txt.gz", (5, 0, 12))])
def test_what_networkx_writes(tmp_path, data, name, nodes):
    graph = nx.DiGraph()
    graph.add_weighted_edges_from([(nodes[0], nodes[1], np.float64(2.5)), (nodes[2], nodes[1], 3)])
    nx.write_edgelist(graph, tmp_path / name, data=data)
    expected = {(str(u), str(v)): weight if data else 1 for u, v, weight in graph.edges(data="weight")}
    assert read_edges(tmp_path / name, directed=True) == expected


def test_what_snap_publishes(tmp_path):
    text = "# Directed graph: web.txt\r\n# Nodes: 3 Edges: 2\r\n# FromNodeId\tToNodeId\r\n30\t7\r\n7\t4\r\n"
    (tmp_path / "web.txt.gz").write_bytes(gzip.compress(text.encode()))
    assert read_edges(tmp_path / "web.txt.gz", directed=True) == {("30", "7"): 1, ("7", "4"): 1}


def test_names_are_any_text(write):
    path = write('source,target\n"Zürich,\xa0HB",#tag\n#tag,1.0\n')
    assert read_edges(path, directed=True) == {("Zürich, HB", "#tag"): 1, ("#tag", "1.0"): 1}


def test_an_undirected_edge_may_be_listed_once_or_both_ways(write):
    expected = {("a", "b"): 2, ("b", "a"): 2}
    assert read_edges(write("source,target,weight\na,b,2\n")) == expected
    assert read_edges(write("source,target,weight\na,b,2\nb,a,2\n")) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("a,b,1\nb,c,2\n", "needs a header line .* 'a,b,1'"),
        ("source,target\n", "no rows"),
        ("0 1\n1 2 3\n", "line 2: every row needs"),
        ("0 1 1082040961\n1 2 1082155839\n", "line 1: the third column looks like times"),
        ("3 2\n0 1\n1 2\n", "line 1: this row looks like the numbers of nodes and edges"),
        ("0 1 {'cost': 2}\n", r"line 1: the edge has no 'weight', but has \['cost'\]"),
        ("source,target,strength\na,b,3\n", r"no column 'weight', but has \['strength'\]"),
        ("source,from,target\na,b,c\n", "could each be 'source'"),
        ("source,target,weight\n\na,b,-1\n", "line 3: the weight -1 is negative"),
        ("source,target,weight\na,b,nan\n", "line 2: weight 'nan' is not a finite number"),
        ("source,target,weight\na,b,2,5\n", "line 2: more values than headings"),
        ("source,target,weight\na,b,1\nTotal,,1\n", "line 3: the target is missing"),
        ('source,target,weight\na,b,"1,000"\n', "line 2: the comma .* is ambiguous"),
        ("source;target;weight\na;b;1.000\nb;c;2,5\n", "line 3: the comma .* is ambiguous"),
        ('source,target\na,"b\nb,c\n', "check the quotes"),
        ("source,target,weight\na,b,1\nb,a,2\n", "line 2: .* pass --directed"),
    ],
)
def test_bad_edge_lists(write, text, message):
    with pytest.raises(ValueError, match=message):
        read_edges(write(text))


def test_other_encodings_are_refused(write):
    with pytest.raises(ValueError, match="not UTF-8"):
        read_edges(write("source,target\nä,b\n", "utf-16"))


def test_node_tables(write):
    assert read_node_weights(write("Node;Mass\n01;0,5\n1;2\n")) == {"01": 0.5, "1": 2}
    assert read_clusters(write("id,Cluster\na,01\nb,1\n")) == {"a": "01", "b": "1"}
    with pytest.raises(ValueError, match="line 2: the node weight 0 is not positive"):
        read_node_weights(write("node,weight\na,0\n"))
    with pytest.raises(ValueError, match="line 4: this row is the total"):
        read_node_weights(write("node,weight\na,1\nb,2\nTotal,3\n"))
    with pytest.raises(ValueError, match="line 3: node 'a' has 'y' here, but 'x' above"):
        read_clusters(write("node,cluster\na,x\na,y\n"))
