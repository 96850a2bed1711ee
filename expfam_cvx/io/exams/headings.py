"""What one heading of a table of answers means. A word that is not known here makes it doubtful."""

import html
import re
from dataclasses import dataclass
from functools import cache

from expfam_cvx.course.exercises import Exam
from expfam_cvx.course.exercises.exam import lettered
from expfam_cvx.io.exams.part_names import LISTS, parts_in, plain_words

MOST_CHARACTERS = 1000
"""Of a heading. A form may put the whole problem before its question, so the end is kept."""

_FILLER_WORDS = """
    a an the your you yours my of for to in on at as and is are was do does did what which whats
    s find give enter type write state compute calculate determine list select choose please here
    down have has get gets got answer answers response optimal optimum final exact exactly value
    values number numbers no nr vector point points data new z each every all one its own question
    part q exam quiz test sheet paper problem svm machine classifier hyperplane separating hard
    soft margin ball sphere fraction fractions decimal decimals this that these required given
    score class classes without changing solution separated by comma commas spaces
    places correct id
"""
_FILLER = frozenset(_FILLER_WORDS.split())
"""Words that a question may have, and still ask for the part itself."""
_ABOUT_AN_ANSWER = re.compile(
    r"\b(?:comments?|feedback|remarks?|notes?|explain|explanation|justify|justification|working"
    r"|reasoning|confiden\w+|upload|photo|marks?|grade|(?:right|correct) answer|status)\b"
    r"|^(?:points|score)$|^(?:points|score) for\b|(?<=\w) score$"
)
_OF_AN_ATTEMPT = re.compile(
    r"(?:total |final |auto )?(?:score|points)(?: \d+)*|total|percent(?:age)?|n (?:in)?correct"
    r"|(?:q )?\d[\d ]*|state|progress|duration|time (?:taken|spent)|last modified(?: time)?"
)
"""An export's own marks, which may be headed by just what they are out of, and its records."""
_OF_AN_ANSWER = re.compile(
    r"\b(?:how many|number of|count|sum|norm|length|squared?|width|functional|sign)\b"
)
"""These ask for something that is worked out from a part."""
_MARKS = re.compile(
    r"[(\[]?\b\d+(?:[.,]\d+)? ?(?:marks?|pts?|points?(?=[)\]])|decimals?)\b[)\]]?", re.I
)
_NUMBERING = re.compile(
    r"\s*(?:(?:question|q) ?\d+(?:\.\d+)?(?!\d)|\d+(?=[.:)(a-z]))?[.:)]?\s*"
    r"(?:(?:part |question )?\(([a-z])\)|(?:part |question |(?<=\d))([a-z])\b|([a-z])\))?",
    re.IGNORECASE,
)

_QUALIFIERS = (
    "your|the|what|is|enter|please|first|last|given|family|middle|full|preferred|student|s|user"
    "|sis|recipient|respondent|participant|candidate|org defined|add?resse?"
)
WHO = {
    "response": r"(?:response|respondent|submission|entry|record) ?(?:id|number|no)",
    "number": r"no|nr|number",
    "attempt": r"attempt(?: number| no)?",
    "end": r"timestamp|(?:completion|submission|end|finish|recorded) (?:time|date)|date submitted"
    r"|(?:time )?(?:completed|submitted|finished)(?: on| at)?",
    "time": r"date|time|date (?:and )?time",
    "start": r"start (?:time|date)|started(?: on| at)?",
    "id": r"id",
    "key": rf"(?:(?:{_QUALIFIERS}|university) )*(?:(?:school )?(?:e ?mail|user ?name)"
    r"|login(?: id)?|net ?id|id(?: number)?"
    r"|(?:student|candidate|matriculation|registration|roll) ?(?:id|number|no|nr))(?: add?resse?)?",
    "name": rf"(?:(?:{_QUALIFIERS}) )*(?:(?:sur|first|last|fore|full)?names?|student|candidate)",
    "kept": r"(?:\w+ )?(?:section|group|cohort|class|institution|department|id|identifier)"
    r"|(?:date of )?birth(?: ?date|day)?|dob",
}
"""The columns that are no answers. An "id" or a "number" may count the students or their
responses, and a "key" belongs to one student."""


@dataclass(frozen=True)
class Meaning:
    role: str | None = None
    """A part, "variant", "version", or a key of `WHO`."""
    number: int | None = None
    """Which of the part's numbers the column has, if not all."""
    doubts: frozenset[str] = frozenset()
    """The parts that a heading without a role may mean."""


class Headings:
    """The meanings of headings, for one exam."""

    def __init__(self, exam: Exam) -> None:
        self.parts = list(exam.parts)
        self.letters = lettered(exam)
        self._questions = {
            plain_words(exercise.part(part).question): part
            for exercise in exam
            for part in self.parts
        }
        self.meaning = cache(self._meaning)

    def is_about_the_work(self, heading: str) -> bool:
        """Whether it is an answer, a remark or a mark, and so says nothing of who a student is."""
        meaning = self.meaning(heading)
        words = plain_words(re.sub(r"\([^()]*\)", " ", heading[-MOST_CHARACTERS:]))
        is_answer = not {meaning.role, *meaning.doubts}.isdisjoint(self.parts)
        return bool(is_answer or _ABOUT_AN_ANSWER.search(words) or _OF_AN_ATTEMPT.fullmatch(words))

    def _meaning(self, heading: str) -> Meaning:
        text = html.unescape(re.sub(r"</?[a-z][^<>]*>", " ", heading[-MOST_CHARACTERS:]))
        text = _MARKS.sub(" ", text)
        # As in ResponseId; and a column of row numbers may be headed by their sign.
        words = plain_words(re.sub(r"\([^()]*\)|(?<=[a-z])(?=[A-Z])", " ", text))
        words = "number" if text.strip() == "#" else words
        role = next((role for role in WHO if re.fullmatch(WHO[role], words)), None)
        if role and not (role == "kept" and self._of_clause(text).role):  # as "Variant ID" has
            return Meaning(role)
        if words == "score":
            return Meaning(doubts=frozenset({"score"}))
        numbering = _NUMBERING.match(text)
        assert numbering  # it matches no text too
        letter = "".join(filter(None, numbering.groups())).lower()
        is_symbol = letter and letter not in self.letters  # as in "Q1 (w)"
        text = f"{letter if is_symbol else ''} {text[numbering.end() :]}".strip()
        meaning = self._of_question(text)
        if meaning == Meaning() and letter in self.letters:
            if _FILLER.issuperset(plain_words(text).split()):
                return Meaning(self.letters[letter])
            if not _ABOUT_AN_ANSWER.search(plain_words(text)):
                return Meaning(doubts=frozenset({self.letters[letter]}))
        return meaning

    def _of_question(self, text: str) -> Meaning:
        """The first clause that names a part decides, unless one before it is about an answer."""
        words = plain_words(text)
        tags = re.findall(r"[(\[]([^()\[\]]*)[)\]]\s*$", text)  # as in "Find w. [Feedback]"
        if any(_ABOUT_AN_ANSWER.search(plain_words(tag)) for tag in tags):
            return Meaning()
        asked = [question for question in self._questions if f" {question} " in f" {words} "]
        if len(asked) == 1:
            before, _, after = words.partition(asked[0])
            if _ABOUT_AN_ANSWER.search(before.strip()):
                return Meaning()
            is_whole = not after or re.search(r"[.?]\s", text)  # unlike "Find the optimal w 1"
            part = self._questions[asked[0]]
            is_alone = parts_in(after.strip(), self.parts)[0] <= {(part, None)}
            if is_whole and is_alone and not _OF_AN_ANSWER.search(before):
                return Meaning(part)
        clauses = re.split(r"[.?:;](?:\s|$)|\s[-–—]\s", text)
        for at, clause in enumerate(clauses):
            if _ABOUT_AN_ANSWER.search(plain_words(clause)) and not _names_the_score(clause):
                return Meaning()
            meaning = self._of_clause(clause)
            if meaning.role in self.parts and self._is_qualified(text, clauses[at + 1 :], meaning):
                return Meaning(doubts=frozenset({str(meaning.role)}))
            if meaning != Meaning():
                return self._with_entry(meaning, clauses[at + 1 :])
        return Meaning()

    def _of_clause(self, clause: str) -> Meaning:
        """A remark in brackets counts only if nothing else names a part."""
        for text in (re.sub(r"\((?!\d+\)|z\))[^()]*\)", " ", clause), clause):
            found, others = parts_in(plain_words(text), self.parts)
            roles = {"variant", "version"}.intersection(others)
            if roles and not found:
                is_plain = (_FILLER | roles | {"top"}).issuperset(others)
                return Meaning(min(roles)) if is_plain else Meaning(doubts=frozenset({"variant"}))
            if len(found) == 1 and _FILLER.issuperset(others):
                part, number = found.pop()
                if number is None or part in LISTS:
                    return Meaning(part, number)
                return Meaning(doubts=frozenset({part}))
            if found:
                return Meaning(doubts=frozenset(part for part, _ in found))
        return Meaning()

    def _is_qualified(self, text: str, later: list[str], meaning: Meaning) -> bool:
        """Whether more is asked for than the part, or something else, such as its norm."""
        is_derived = _OF_AN_ANSWER.search(plain_words(text)) or re.search(
            r"[|‖²^]|= ?[-(\[\d]", text
        )
        others = {self._of_clause(clause).role for clause in later} & set(self.parts)
        return bool(is_derived or others - {meaning.role})

    def _with_entry(self, meaning: Meaning, later: list[str]) -> Meaning:
        """A form with a box for each number heads it like "Find the optimal w. [w1]"."""
        entries = (self._of_clause(clause) for clause in later)
        return next(
            (each for each in entries if each.role == meaning.role and each.number), meaning
        )


def _names_the_score(clause: str) -> bool:
    return any(part == "score" for part, _ in parts_in(plain_words(clause), ())[0])
