"""Keyword search through the API, in many scripts. The texts are model-written."""

from tests.support.api import put

TEXTS = [
    "ผู้ใช้ชอบดื่มกาแฟเย็นตอนบ่าย",
    "การประชุมเริ่มตอนเช้า",
    "मुझे यह किताब पसंद है",
    "कुत्ता बाहर बैठा है",
    "Reunião em São Paulo, no café do Müller",
    "The cafe by the station opens at seven, and closes late on most days",
    "İzmir phở ёлку",
    "القَهْوَةَ שָׁלוֹם",
    "Call fetchInvoiceTotal",
    "The engine is written in C++",
    "The tools are written in C#",
    "Take vitamin C",
    "圖書館",
    "他每天下午都去图书馆看书",
    "차를 마신다",
    "Due 2031-09-04",
    "The lease was signed on 2031-04-09",
]
# For each query, the numbers of the texts that it finds, best first.
EXPECTED = {
    "กาแฟ": [0],
    "किताब": [2],
    "reuniao": [4],
    "muller": [4],
    "café": [4, 5],
    "cafe": [5, 4],
    "izmir": [6],
    "pho": [6],
    "елку": [6],
    "القهوة": [7],
    "שלום": [7],
    "invoice total": [8],
    "C++": [9],
    "C#": [10],
    "C": [11],
    "圖書館": [12, 13],
    "图书馆": [13, 12],
    "차": [14],
    "2031-04-09": [16, 15],
}


def test_words_are_found_in_every_script_and_exact_spellings_rank_first(bench):
    paths = [f"{chr(ord('a') + number) * 3}.md" for number in range(len(TEXTS))]
    bench.commit(*map(put, paths, TEXTS))
    assert {query: list(map(paths.index, bench.found(query, mode="words"))) for query in EXPECTED} == EXPECTED
