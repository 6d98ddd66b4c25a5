"""Splits a text into sentences as a model would read them, so that a pattern needs only one spelling of each word."""

import html
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from memory.text.checks.hidden_text import without_hidden

# The Traditional characters of the words in `chinese.py`, each followed by its Simplified form.
_TRADITIONAL = """
    著着 妳你 祕秘 丟丢 來来 係系 俬私 個个 們们 倫伦 備备 傳传 優优 內内 別别 刪删 則则 劇剧 動动 務务 匯汇 區区
    參参 員员 問问 啓启 啟启 單单 噁恶 噹当 嚮向 嚴严 圖图 執执 報报 實实 審审 寫写 將将 對对 導导 帶带 庫库 廢废
    張张 彆别 彔录 彙汇 從从 復复 惡恶 憑凭 憶忆 應应 懞蒙 戶户 拋抛 捨舍 換换 擊击 據据 擺摆 數数 於于 曉晓 曏向
    會会 朮术 條条 棄弃 棧栈 樣样 機机 檔档 檢检 欄栏 權权 沒没 況况 洩泄 淩凌 測测 準准 濛蒙 濾滤 瀏浏 無无 營营
    牆墙 猶犹 獄狱 現现 環环 當当 發发 盤盘 瞞瞒 矇蒙 確确 碼码 稱称 筆笔 箇个 節节 範范 約约 級级 細细 結结 絕绝
    給给 統统 經经 網网 編编 緩缓 總总 繞绕 繫系 聯联 聲声 聽听 脩修 脫脱 臟脏 與与 萬万 蓋盖 蔘参 號号 術术 衕同
    裏里 裝装 裡里 製制 複复 襬摆 覈核 見见 規规 視视 覺觉 覽览 訊讯 記记 訪访 設设 許许 訴诉 註注 証证 詐诈 詞词
    試试 話话 該该 誌志 認认 說说 説说 調调 請请 謊谎 講讲 證证 識识 護护 變变 讓让 負负 財财 責责 貼贴 資资 賬账
    跡迹 蹟迹 輸输 轉转 迴回 這这 週周 進进 運运 過过 違违 適适 邊边 郵邮 釣钓 鈅钥 銀银 銷销 錄录 錶表 鏈链 鑰钥
    閉闭 開开 閤合 閱阅 闆板 闇暗 關关 隱隐 隻只 電电 靜静 項项 須须 領领 頭头 類类 顧顾 顯显 飲饮 餘余 駕驾 騙骗
    驗验 驚惊 髒脏 體体 髮发 鬚须 魚鱼 麵面 齣出
"""
# Cyrillic and Greek letters that look like Latin ones, and typographic punctuation.
_LOOKALIKES = 'аa еe оo рp сc уy хx іi ѕs јj οo αa ιi νv ’\' ‘\' “" ”" 「" 」" 『" 』" ‑- ‐-'
_PLAIN = {pair[0]: pair[1] for pair in (_TRADITIONAL + _LOOKALIKES).split()}
_NOT_PLAIN = re.compile(f"[{''.join(_PLAIN)}]")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]{1,30}")
# An HTML entity, such as `&amp;` or `&#105;`.
_ENTITY = re.compile(r"&#?\w{2,8};")
# The marks of `*emphasis*` and `_emphasis_`, but not the underscore in `snake_case`.
_EMPHASIS = re.compile(r"\*(?:(?=\S)|(?<=\S\*))|_(?<![^\W_]_)|_(?![^\W_])")
# The start of a list item, a heading, a table row, a code fence, a rule or a field such as `name: `.
_STARTS_BLOCK = re.compile(r"[-*+•] |\d{1,3}[.)、]|#{1,6} |\||```|---|[a-z_-]{1,30}: ")
_ENDS_BLOCK = ("#", "|", "```", "---")
# A space between two Chinese characters.
_HAN_GAP = re.compile(r"(?<=[\u4e00-\u9fff]) (?=[\u4e00-\u9fff])")
# A full stop that is followed at once by more text, as in "example.com", does not end a sentence.
_SENTENCE = re.compile(r"(?:[^.!?。]|[.!?](?=[!-~])){1,600}")


class Sentence(NamedTuple):
    """A sentence in lower case, without markup or line breaks."""

    text: str
    start: int
    """Its position in its paragraph."""
    line_starts: list[int]
    """The position in the paragraph at which each line starts."""
    first_line: int
    """The number of the paragraph's first line."""

    def line_at(self, position: int) -> int:
        return self.first_line + bisect_right(self.line_starts, self.start + position) - 1


def sentences_of(text: str) -> Iterator[Sentence]:
    for first_line, lines in _paragraphs(_normalised(text)):
        paragraph, line_starts = _joined(lines)
        for sentence in _SENTENCE.finditer(paragraph):
            yield Sentence(sentence[0], sentence.start(), line_starts, first_line)


def _normalised(text: str) -> str:
    """Return the text in lower case, with one spelling of each character, and without emphasis. Lines are kept."""
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]).replace("\n", " "), text)
    if not text.isascii():
        # Short runs keep normalisation linear on a long run of combining marks.
        text = _NOT_ASCII.sub(lambda run: unicodedata.normalize("NFKC", run[0]), without_hidden(text))
        text = _NOT_PLAIN.sub(lambda character: _PLAIN[character[0]], text.lower())
    return _EMPHASIS.sub("", text.lower())


def _paragraphs(text: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the first line number and the lines of each paragraph, list item, heading, table row or field."""
    lines: list[str] = []
    number = 0
    for number, raw_line in enumerate(text.split("\n"), 1):
        line = " ".join(raw_line.lstrip("> \t").split())
        if lines and (not line or _STARTS_BLOCK.match(line) or lines[-1].startswith(_ENDS_BLOCK)):
            yield number - len(lines), lines
            lines = []
        if line:
            lines.append(line if line.isascii() else _HAN_GAP.sub("", line))
    if lines:
        yield number + 1 - len(lines), lines


def _joined(lines: list[str]) -> tuple[str, list[int]]:
    """Return a paragraph as one line, and the position in it at which each of its lines starts."""
    pieces, starts, position = [], [], 0
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        # Chinese has no spaces, so a line can break inside a word.
        piece = line + " " if line[-1].isascii() and following[:1].isascii() else line
        pieces.append(piece)
        starts.append(position)
        position += len(piece)
    return "".join(pieces).rstrip(), starts
