"""Two model-written form letters of 120 words, and their mail-merge copies."""

from email.message import EmailMessage

ENGLISH = """Dear {name},

We are writing to let you know that the community garden on Mill Lane will open its new plots
this spring. Your place on the waiting list is number {number}, and we expect to reach you before
the first planting weekend. Each plot comes with a raised bed, a share of the tool shed and water
from the tanks behind the old bakery. Volunteers will run short lessons on compost, seedlings and
keeping slugs away without poison. Children are welcome whenever an adult stays with them. Please
tell us soon whether you still want a plot, so that we can offer it to a neighbour if your plans
have changed. You can give your answer at {link} today.
"""
CHINESE = """{name}，您好：

我们很高兴地通知您，磨坊路的社区菜园将在今年春天开放一批新的地块。您在等候名单上的编号是{number}，
我们预计在第一个播种周末之前就能轮到您。每块地都配有一个种植箱，大家可以共用工具房，也可以使用
老面包店后面水箱里的水。志愿者会开设几堂短课，讲解怎样堆肥、怎样育苗，以及怎样不用农药赶走蜗牛。
只要有大人陪同，我们随时欢迎孩子们来玩。请尽快告诉我们您是否仍然需要地块，如果您的计划有变，
我们就把它让给其他邻居。您今天就可以在 {link} 回复我们。
"""
_SYLLABLES = "an bel cor da el fin gar hel is jo ka lu mar nor os pia ren sol tam ul vi wen".split()
_SURNAMES = "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林高罗"
_GIVEN = "伟芳娜敏静丽强磊军洋勇艳杰娟涛明超兰霞平"


def merge_fields(chance):
    """Return a name, a number and a link."""
    first, last = ("".join(chance.choices(_SYLLABLES, k=k)).title() for k in (2, 3))
    link = f"https://garden.example/plots/{chance.getrandbits(48):x}"
    return f"{first} {last}", chance.randrange(1_000, 1_000_000), link


def merged_copy(letter, chance):
    """Return one copy of a letter as a message."""
    name, number, link = merge_fields(chance)
    if letter is CHINESE:
        name = chance.choice(_SURNAMES) + "".join(chance.choices(_GIVEN, k=2))
    message = EmailMessage()
    message["From"], message["To"] = "plots@garden.example", f"member{number}@example.org"
    message["Subject"] = "Your garden plot"
    message.set_content(letter.format(name=name, number=number, link=link))
    return message.as_bytes()
