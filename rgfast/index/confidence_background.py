"""A coarse unigram model of general conversation, the alternative to a corpus's own model."""

# Model-written frequency bands of function words, greetings and other words that name no topic.
# The words are in the form that `rgfast.index.words` returns, so "don't" is "don" and "t".
_ENGLISH_BANDS = {
    2e-2: "i you the to a it s and that t",
    5e-3: """of is in what me we my this for do on have be not your no are was with m he know can
        but so just re don all they there like get if at here about ll how yes she him her""",
    1.5e-3: """out up now well right go think one why want will who when where would from as an or
        oh ok okay yeah good see come got did been had has were them his our us then some any
        could should ve d am time going back tell look take make say need really very too more
        by because something didn let mean way never only than thing please sorry thank thanks""",
    4e-4: """their these those its which into over down off after before again still also even much
        many other anything nothing everything someone anyone ever always maybe sure said told
        does doesn isn wasn won wouldn couldn aren haven being doing may might must shall give
        put keep things little hi hello hey dear morning afternoon evening today people day
        wondering question excuse gonna through around while such each every both own""",
}
_CHINESE_BANDS = {
    2e-2: "我 你 的 了 是 不",
    5e-3: """一 有 好 这 那 么 在 就 啊 个 也 都 没 要 吗 来 去 他 们 说 还 吧 呢 到 会 想 看
        什 很 能""",
    1.5e-3: """她 它 您 怎 样 可 以 为 哪 里 谁 多 少 几 和 与 把 被 给 让 对 从 得 地 着 过 上
        下 呀 哦 嗯 哈 啦 嘛 太 真 又 再 才 只 但 而 如 果 因 所 些 点 儿 子 人 天 今 时 候 知
        道 请 问 谢 叫 做 该 何""",
}
FUNCTION_WORD_PROBABILITIES = {
    word: probability
    for bands in (_ENGLISH_BANDS, _CHINESE_BANDS)
    for probability, band in bands.items()
    for word in band.split()
}
CONTENT_WORD_PROBABILITY = 2e-4
# A Han character is a word by itself, and there are far fewer of them than of English words.
HAN_CHARACTER_PROBABILITY = 8e-4


def get_background_probability(word: str) -> float:
    """Return the approximate probability of `word` in general conversation."""
    if word in FUNCTION_WORD_PROBABILITIES:
        return FUNCTION_WORD_PROBABILITIES[word]
    is_han = len(word) == 1 and "\u4e00" <= word <= "\u9fff"
    return HAN_CHARACTER_PROBABILITY if is_han else CONTENT_WORD_PROBABILITY
