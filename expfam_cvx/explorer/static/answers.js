// Asks for the answer to the newest question, and knows whether the one at hand is to that.

/** In milliseconds: how long a question stands before its ranges and fractions are asked for. */
const REST = 120;
/** The same in the middle of a drag, whose next step would have to wait for that work. */
const HELD_REST = 600;
/** And how long an outdated answer keeps its colour. A drag that keeps up does not flicker. */
const PATIENCE = 200;

export class Answers {
  /** The last reply: its `question`, what it was a `want` for, and its `panels`. */
  shown = { panels: [] };
  isFaded = false;
  #question;
  #isSketching = false;
  #isHeld = false;
  /** The last question whose ranges and fractions were asked for. */
  #detailed;
  #resting;
  #fading;

  constructor(ask, onChange) {
    Object.assign(this, { ask, onChange });
  }

  get isCurrent() {
    return this.shown.question === this.#question;
  }

  get isFinal() {
    return this.isCurrent && this.shown.want === "answer";
  }

  pose(state, window, isHeld) {
    const isSame = state === this.#question?.state && `${window}` === `${this.#question.window}`;
    if (isSame && isHeld === this.#isHeld) return;
    this.#isHeld = isHeld;
    clearTimeout(this.#resting);
    if (!isSame) {
      this.#question = { state, window };
      this.#fadeSoon();
    }
    this.#sketch();
  }

  /** One sketch at a time, so the questions that come meanwhile are skipped but for the last. */
  async #sketch() {
    if (this.#isSketching) return;
    this.#isSketching = true;
    while (!this.isCurrent) this.#show(await this.#request("sketch"));
    this.#isSketching = false;
    this.#resting = setTimeout(() => this.#detail(), this.#isHeld ? HELD_REST : REST);
  }

  async #detail() {
    if (this.#detailed === this.#question) return;
    this.#detailed = this.#question;
    const reply = await this.#request("answer");
    if (reply.question === this.#question) this.#show(reply);
  }

  async #request(want) {
    const question = this.#question;
    const { panels, error } = await this.ask({ want, ...question });
    const failed = () => ({ status: "no answer", notes: [error] });
    return { question, want, panels: panels ?? question.state.settings.map(failed) };
  }

  #show(reply) {
    clearTimeout(this.#fading);
    [this.shown, this.isFaded, this.#fading] = [reply, false, undefined];
    if (!this.isCurrent) this.#fadeSoon();
    this.onChange();
  }

  #fadeSoon() {
    this.#fading ??= setTimeout(() => {
      this.isFaded = true;
      this.onChange();
    }, PATIENCE);
  }
}
