/** Renders kluctl's Jinja templates with MiniJinja. */
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import ignore from 'ignore';
import { JSONPath } from 'jsonpath-plus';
import { Environment } from 'minijinja-js';
import { InputError, messageOf } from '../../../core/errors.ts';
import { isRecord, type JsonRecord } from '../../../core/json.ts';
import { readText } from '../../../core/text-file.ts';
import { type Callback, filters, functions, sha256 } from './filters.ts';
import { strictTemplate, undefinedVariable } from './strict.ts';

export interface TemplateScope {
  /** The folder of the top deployment.yaml. */
  root: string;
  /** Errors name files relative to this folder. */
  base: string;
  variables: JsonRecord;
}

/** How many instructions one template may run, so that a loop over a huge range ends in an error. */
const maxInstructions = 50_000_000;
const maxNesting = 20;

export const hasJinja = (text: string): boolean => /\{[{%#]/.test(text);

/** A folder and those above it, as far as `root`. */
export function foldersUpTo(folder: string, root: string): string[] {
  const isBelow = folder !== root && !relative(root, folder).startsWith('..');
  return isBelow ? [folder, ...foldersUpTo(dirname(folder), root)] : [folder];
}

/** Looks for a file beside `from`, and then in each folder above it. */
export const findFile = (name: string, from: string, root: string): string | undefined =>
  foldersUpTo(dirname(from), root)
    .map((folder) => join(folder, name))
    .find(existsSync);

export function isTemplateIgnored(path: string, root: string): boolean {
  return foldersUpTo(dirname(path), root).some((folder) => {
    const rules = join(folder, '.templateignore');
    return existsSync(rules) && ignore().add(readText(rules)).ignores(relative(folder, path));
  });
}

/** The engine hands a map over as a Map, and `none` as undefined. */
function plainValue(value: unknown): unknown {
  if (value instanceof Map) return Object.fromEntries([...value].map(([key, each]) => [key, plainValue(each)]));
  return Array.isArray(value) ? value.map(plainValue) : (value ?? null);
}

/** The engine would quote every value in a template whose name ends in .yaml. */
const prepared = (source: string, file: string): string =>
  `{% autoescape false %}${strictTemplate(source, file)}{% endautoescape %}`;

/** Jinja drops the last line break of a template that is included or loaded. */
const readTemplate = (path: string): string => readText(path).replaceAll('\r\n', '\n').replace(/\n$/, '');

const staticInclude = /\{%[-+]?\s*(?:include|import|from|extends)\s+["']([^"']+)["'](?!\s*[~+|])/g;
const optionalComputedInclude = /\{%[-+]?\s*include\s+(?!["'][^"']+["']\s+ignore)[^%]*ignore\s+missing/;
const missingTemplate = /template not found: .*?"([^"]+)"/;

/** One rendering of one file, with the templates that it includes. */
class Rendering {
  readonly #path: string;
  readonly #scope: TemplateScope;
  /** The files that led here through `load_template` and the like. */
  readonly #callers: string[];
  readonly #environment = new Environment();
  /** The path of each included template, by the name that it was included as. */
  readonly #included = new Map<string, string>();
  /** The text of each template, by its path. */
  readonly #sources = new Map<string, string>();
  #failure: unknown;

  constructor(path: string, scope: TemplateScope, callers: string[] = []) {
    if (callers.length > maxNesting) throw new Error('templates load each other without end');
    this.#path = path;
    this.#scope = scope;
    this.#callers = callers;
    const environment = this.#environment;
    Object.assign(environment, { undefinedBehavior: 'strict', keepTrailingNewline: true, fuel: maxInstructions });
    environment.enablePyCompat();
    const { images, ...own } = this.#functions();
    for (const [name, filter] of Object.entries({ ...filters, render: own.render })) {
      environment.addFilter(name, this.#guarded(name, filter));
    }
    for (const [name, call] of Object.entries({ ...functions, ...own }))
      environment.addGlobal(name, this.#guarded(name, call));
    const checkResult = (value: unknown, name: string, place: string) =>
      value === undefinedVariable ? own[undefinedVariable](name, place) : value;
    environment.addFilter(undefinedVariable, this.#guarded(undefinedVariable, checkResult));
    environment.addGlobal('images', { get_image: this.#guarded('get_image', images) });
  }

  render(source: string): string {
    this.#addIncludes(source, this.#path);
    const name = this.#nameOf(this.#path);
    try {
      // The engine has no loader, so a template whose name is computed is added once the engine has asked for it.
      for (;;) {
        try {
          return this.#environment.renderNamedStr(name, prepared(source, name), this.#scope.variables);
        } catch (error) {
          const wanted = missingTemplate.exec(messageOf(error))?.[1];
          if (this.#failure || !wanted || !this.#include(wanted, this.#path)) throw this.#described(error);
        }
      }
    } finally {
      this.#environment.free();
    }
  }

  /** An exception would corrupt the engine. So it is kept, and the engine gets a value on which it fails by itself. */
  #guarded(name: string, callback: Callback): (...args: unknown[]) => unknown {
    return (...args) => {
      try {
        return callback(...(args.map(plainValue) as never[]));
      } catch (error) {
        this.#failure ??=
          name === undefinedVariable ? error : new InputError(`${this.#placeOfCall(name)}: ${messageOf(error)}`);
        return Symbol('failed');
      }
    };
  }

  /** The engine does not say where a function was called, so the line is known only if no other calls it. */
  #placeOfCall(name: string): string {
    const call = new RegExp(String.raw`\b${name}\s*\(|\|\s*${name}\b`);
    const places = [...this.#sources].flatMap(([path, source]) =>
      source.split('\n').flatMap((line, index) => (call.test(line) ? `${this.#nameOf(path)}:${index + 1}` : [])),
    );
    return places.length === 1 ? (places[0] as string) : `${this.#nameOf(this.#path)}: ${name}`;
  }

  #nameOf(path: string): string {
    return relative(this.#scope.base, path);
  }

  #described(error: unknown): unknown {
    const [, cause = messageOf(error), template = '', line] = /^(.*) \(in (.+):(\d+)\)/.exec(messageOf(error)) ?? [];
    const place = `${this.#nameOf(this.#included.get(template) ?? this.#path)}${line ? `:${line}` : ''}`;
    const hint = cause.startsWith('syntax error') ? ' (if the file is not Jinja, list it in .templateignore)' : '';
    return this.#failure ?? new InputError(`${place}: ${cause}${hint}`);
  }

  #addIncludes(source: string, path: string): void {
    if (optionalComputedInclude.test(source)) {
      throw new InputError(`${this.#nameOf(path)}: "ignore missing" is supported only with a fixed name`);
    }
    this.#sources.set(path, source);
    for (const [, name = ''] of source.matchAll(staticInclude)) this.#include(name, path);
  }

  /** Adds a template to the engine. False if there is no such file, or it was added before. */
  #include(name: string, from: string): boolean {
    const path = name.startsWith('./') ? join(dirname(from), name) : findFile(name, this.#path, this.#scope.root);
    if (!path || !existsSync(path) || this.#included.get(name) === path) return false;
    if (this.#included.has(name)) {
      throw new InputError(`${this.#nameOf(from)}: "${name}" names two different templates; rename one`);
    }
    this.#included.set(name, path);
    const source = readTemplate(path);
    try {
      this.#environment.addTemplate(name, prepared(source, this.#nameOf(path)));
    } catch (error) {
      throw this.#described(error);
    }
    this.#addIncludes(source, path);
    return true;
  }

  #find(name: string): string {
    const path = findFile(name, this.#path, this.#scope.root);
    if (!path) throw new Error(`there is no file ${name}`);
    return path;
  }

  #variable(path: string): unknown {
    const [name] = /\w+/.exec(path) ?? [];
    if (new RegExp(String.raw`\b(set|for) ([\w ]+, *)?${name}\b`).test([...this.#sources.values()].join('\n'))) {
      throw new Error(`get_var cannot see ${name}, which the template sets; use the filter "default"`);
    }
    return (JSONPath({ path: `$.${path}`, json: this.#scope.variables }) as unknown[])[0];
  }

  #functions() {
    const callers = [...this.#callers, this.#path];
    const render = (source: string, path = this.#path) => new Rendering(path, this.#scope, callers).render(source);
    const load = (path: string) => render(readTemplate(path), path);
    return {
      [undefinedVariable](name: string, place: string) {
        throw new InputError(`${place}: ${name} is undefined`);
      },
      render: (source: string) => render(source),
      load_template: (name: string) => load(this.#find(name)),
      // A file may name itself by its own digest, and that call stands for nothing while the digest is computed.
      load_sha256: (name: string, length?: number) =>
        this.#callers.includes(this.#find(name)) ? '' : sha256(load(this.#find(name)), length),
      load_base64: (name: string, width?: number) => {
        const text = readFileSync(this.#find(name), 'base64');
        return width ? text.replace(new RegExp(`.{${width}}(?!$)`, 'g'), '$&\n') : text;
      },
      get_var: (paths: string | string[], fallback: unknown = null) =>
        [paths]
          .flat()
          .map((path) => this.#variable(path))
          .find((value) => value !== undefined && value !== null) ?? fallback,
      images: (image: string) => {
        const { target } = this.#scope.variables;
        const fixed = (isRecord(target) ? (target.images ?? []) : []) as { image: string; resultImage: string }[];
        const result = fixed.findLast((entry) => entry.image === image)?.resultImage;
        if (!result) throw new Error(`the target's images in .kluctl.yaml have no entry for ${image}`);
        return result;
      },
    };
  }
}

/** Renders the text of the file at `path`. An error names the file and the line. */
export const renderTemplate = (source: string, path: string, scope: TemplateScope): string =>
  hasJinja(source) ? new Rendering(path, scope).render(source) : source;

/** Renders each string inside a value. */
export function renderStrings<T>(value: T, path: string, scope: TemplateScope): T {
  if (typeof value === 'string') return renderTemplate(value, path, scope) as T;
  if (Array.isArray(value)) return value.map((each) => renderStrings(each, path, scope)) as T;
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, renderStrings(each, path, scope)])) as T;
}

/** Evaluates a `when`. `place` is the file and line at which it is written. */
export function holds(
  condition: string | boolean | undefined,
  place: string,
  path: string,
  scope: TemplateScope,
): boolean {
  if (typeof condition !== 'string') return condition ?? true;
  try {
    return renderTemplate(`{% if ${condition} %}yes{% endif %}`, path, scope) === 'yes';
  } catch (error) {
    throw new InputError(`${place}: when: ${messageOf(error).replace(/^.*?:\d+: | \(if the file .*/g, '')}`);
  }
}
