"""English phrases that precede or follow a person's name.

A pattern that ends in `$` is searched in the text before the name. The others are matched at the
start of the text after it.
"""

import re

TITLE = re.compile(r"\b(?:(?i:mrs?|ms|mx|dr|prof)\.?|Miss|Mister|Doctor|Professor) $")
GREETING = re.compile(
    r"\b(?:hi|hiya|hello|hey|dear|thanks|thank you|thx|sorry|apologies|welcome(?: back)?|morning"
    r"|afternoon|evening|(?:good)?bye|congratulations)(?: again| there| so much"
    r"| very much)?[,!]? $",
    re.I,
)
SIGN_OFF = re.compile(
    r"(?:\b(?:regards|sincerely|cheers|wishes|warmly)[,.]?\s|\b(?:best|yours),\s"
    r"|(?:^|[.!?\n]) ?[-–—~^]{1,2} ?| [~^] ?"
    r"|,\n)\s{0,3}$",
    re.I,
)
NAME_INTRODUCTION = re.compile(
    r"(?<!user )(?<!brand )(?<!product )(?<!company )(?<!file )(?<!item )"
    r"\b(?:(?:sur)?name(?: is| was|['’]s| ?[:-]| on (?:the|my|your) \w+ is)|call me"
    r"|the name(?: of)?) $",
    re.I,
)
SELF_INTRODUCTION = re.compile(r"\b(?:i am|i['’]?m|this is|it['’]?s|it is) $", re.I)
ROLE = re.compile(
    r"\b(?:(?:speak|spoke|talk|chat)\w{0,4} (?:with|to)|colleague|manager|supervisor|agent|driver"
    r"|courier|technician|engineer|specialist|advis[eo]r|rep|representative|neighbou?r|wife"
    r"|husband|son|daughter|partner|friend|holder|recipient|ask(?:ed)? for|attn"
    r"|(?:signed(?: for)?|handled|received|placed|made|ordered) by"
    r"|(?:assigned|belongs?|registered|addressed|passed|escalated|transferr?(?:ed|ing)?"
    r"|handed)(?: \w+){0,2} to"
    r"|under|account (?:for|of)|you['’]ve (?:got|reached)|left with)(?: is)?[,:]? $",
    re.I,
)
INTERJECTION = re.compile(
    r"\b(?:ok|okay|alright|great|sure|yes|perfect|well|problem|worries|course|moment|please|got it"
    r"|understand|day|you|(?:about|hear) that|care|news|patience|waiting)[,.!]? $",
    re.I,
)
ACKNOWLEDGEMENT = re.compile(r"\b(?:ok|okay|alright),? $", re.I)
CLAUSE_START = re.compile(r"(?:^|[.!?,;:\n，。！？：])[\s\"“(]{0,3}$")
SENTENCE_START = re.compile(r"(?:^|[.!?:\n])[\s\"“]{0,3}$|(?:--|[-–—]) $")
CLAUSE_END = re.compile(r" ?(?:[,.!?;:\n，。！]|[-–—] |$)| (?:I|i|we|your?|let|and|so|how)\b")
PERSON_PREDICATE = re.compile(
    r"(?: (?:will|can|has|is going to|should)|['’]ll)(?: be)? (?:call|contact|ring|phon|e-?mail"
    r"|reach|visit|get back|follow|look|handl|help|assist|in touch|tak|pick|meet|sign|approv"
    r"|review|deliver|come)| (?:here[,.!]|here (?:from|and)|speaking|says|said|signed|told|called"
    r"|(?:from|in) (?:our|the|billing|support|accounts|sales|customer))"
    r"|['’]s (?:account|order|card|parcel|address|phone|e-?mail|team)",
    re.I,
)
VERB = re.compile(r" (?:is|was|has|had|will|can|says?|said|took|sent|and|\w{3,}ed)\b|['’]s ")
NEAR_DETERMINER = re.compile(r"\b(?:the|an?|your|our|my|this|\w*\d\w*) (?:\w+ )?$", re.I)
