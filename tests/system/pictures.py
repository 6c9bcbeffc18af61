"""Drives the page's picture of lanes, and plants a job for it. Times are milliseconds."""

from planted import collective, group, op, record, transfer

MB = 1_000_000


def planted_step(step):
    """Rank 2 comes late to both all_reduces, and the broadcast ends 2 ms later on each rank."""
    at, seq = 100 * step, 3 * step
    lines = collective(seq, at + 30, [20, 18, 5, 16], bytes=8 * MB)
    lines += collective(seq + 1, at + 60, [10, 12 + step, 4, 11], bytes=8 * MB)
    for rank in range(4):
        peer = (rank + 1) % 4
        lines += [
            op(rank, seq + 2, at + 70, at + 80 + 2 * rank, "broadcast"),
            record("step", rank, at, at + 100, step=step),
            record("compute", rank, at, at + 15, name="matmul"),
            transfer(rank, seq, at + 26, at + 28, peer, 6 * MB + 1, "hccs", plane=0),
            transfer(rank, seq, at + 28, at + 30, peer, 2 * MB, "rdma", plane=1),
        ]
    return lines


def planted_job():
    return [group([0, 1, 2, 3]), *planted_step(0), *planted_step(1)]


class Picture:
    def __init__(self, tab, label):
        self.tab, self.page, self.element = tab, tab.page, tab.chart(label)

    def bars(self, lane):
        """The name of each bar that is in view, with its box in the window."""
        return self.element.evaluate(
            """(element, lane) => {
                element.scrollIntoView({ block: "nearest" });
                const corner = element.getBoundingClientRect();
                return element.boxesOf(lane).filter((box) => box.width).map((box) =>
                    ({ ...box, x: corner.x + box.x, y: corner.y + box.y }));
            }""",
            lane,
        )

    def bar(self, lane, name):
        return next(bar for bar in self.bars(lane) if bar["name"] == name)

    def middle(self, lane, name):
        bar = self.bar(lane, name)
        return bar["x"] + bar["width"] / 2, bar["y"] + bar["height"] / 2

    def hover(self, lane, name):
        self.page.mouse.move(*self.middle(lane, name))
        return self.tab.tip()

    def click(self, lane, name, button="left"):
        self.page.mouse.click(*self.middle(lane, name), button=button)
        self.tab.settle()

    def menu(self, lane, name, action):
        self.click(lane, name, "right")
        self.tab.click(action, "menuitem")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.tab.settle()

    def slider(self, name):
        return self.page.get_by_role("slider", name=name, exact=True)

    def range(self, name="Time"):
        ends = (self.slider(f"{name}, {end}") for end in ("start", "end"))
        return tuple(int(end.get_attribute("aria-valuenow")) for end in ends)

    def drag(self, name, right=0, down=0):
        """Moves a slider's handle by these shares of the picture's size."""
        handle, size = self.slider(name).bounding_box(), self.element.bounding_box()
        x, y = handle["x"] + handle["width"] / 2, handle["y"] + handle["height"] / 2
        self.page.mouse.move(x, y)
        self.page.mouse.down()
        self.page.mouse.move(x + right * (size["width"] - 18), y + down * (size["height"] - 18))
        self.page.mouse.up()
        self.tab.settle()

    def headings(self):
        return self.page.locator(".headings > li > :first-child").all_text_contents()

    def colour(self, lane, name):
        """The canvas's pixel at the top of a bar, clear of its name: red, green, blue, alpha."""
        bar = self.bar(lane, name)
        return self.element.evaluate(
            """(element, [x, y]) => {
                const corner = element.getBoundingClientRect();
                const pen = element.querySelector("canvas").getContext("2d");
                return [...pen.getImageData(x - corner.x, y - corner.y, 1, 1).data];
            }""",
            [bar["x"] + bar["width"] / 2, bar["y"] + 1.5],
        )


def facts(locator):
    names, values = (locator.locator(tag).all_text_contents() for tag in ("dt", "dd"))
    return dict(zip(names, values, strict=True))
