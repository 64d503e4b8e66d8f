/** A condition's worst cost as a polynomial in the sizes of the request's fields, and sizes that keep it affordable. */

/** The API server's limit is 1,000,000. The polynomial is an upper bound, so the rest is only a margin. */
const maxCost = 900_000;

/** A size to be limited. Fields of one name share it, such as the `env` of containers and of init containers. */
export interface Size {
  id: string;
  limit: number;
  /** What ordinary objects stay under. */
  usual: number;
}

interface Product {
  factor: number;
  sizes: Size[];
}

export class Cost {
  readonly #products = new Map<string, Product>();
  #constant: number;

  constructor(constant = 0) {
    this.#constant = constant;
  }

  static of(size: Size): Cost {
    return new Cost().#addProduct({ factor: 1, sizes: [size] });
  }

  /** Changes this one. */
  add(other: Cost | number): this {
    if (typeof other === 'number') this.#constant += other;
    else for (const product of other.#all) this.#addProduct(product);
    return this;
  }

  times(other: Cost | number): Cost {
    const result = new Cost();
    for (const a of this.#all) {
      for (const b of (typeof other === 'number' ? new Cost(other) : other).#all) {
        result.#addProduct({ factor: a.factor * b.factor, sizes: [...a.sizes, ...b.sizes] });
      }
    }
    return result;
  }

  /** Halves the limits that cost most and are furthest above the usual, until the total is affordable. False if it never is. */
  fit(): boolean {
    for (;;) {
      const shares = new Map<Size, number>();
      let total = 0;
      for (const { factor, sizes } of this.#all) {
        const cost = sizes.reduce((product, { limit }) => product * limit, factor);
        total += cost;
        for (const size of sizes) shares.set(size, (shares.get(size) ?? 0) + cost);
      }
      if (total <= maxCost) return true;
      const gain = (size: Size): number => (shares.get(size) as number) * (size.limit / size.usual) ** 2;
      const [size] = [...shares.keys()]
        .filter(({ limit, usual }) => limit > Math.max(1, usual / 4))
        .sort((a, b) => gain(b) - gain(a));
      if (!size) return false;
      size.limit /= 2;
    }
  }

  get #all(): Product[] {
    return [...(this.#constant ? [{ factor: this.#constant, sizes: [] }] : []), ...this.#products.values()];
  }

  #addProduct({ factor, sizes }: Product): this {
    const key = String(sizes.map(({ id }) => id).sort());
    if (sizes.length === 0) this.#constant += factor;
    else this.#products.set(key, { factor: factor + (this.#products.get(key)?.factor ?? 0), sizes });
    return this;
  }
}
