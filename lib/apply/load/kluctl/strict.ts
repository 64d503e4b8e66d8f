/**
 * MiniJinja's strict mode refuses to print an undefined variable, but takes it for empty in a comparison or a filter.
 * `when: args.enviroment == "prod"` would be false, and the item pruned. So each use of a variable is checked.
 */

/** The name of the function and of the filter that report an undefined variable, and the value that marks one. */
export const undefinedVariable = 'podless_undefined';

const quoted = String.raw`"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'`;
const rawBlock = String.raw`\{%[-+]?\s*raw\s*[-+]?%\}.*?\{%[-+]?\s*endraw\s*[-+]?%\}`;
/** The start of a statement, up to its expression. */
const statement = String.raw`\{%[-+]?\s*(?:if\b|elif\b|for\s[\w\s,()]+?\sin\b|set\s[\w\s.,()]+=)`;
const maxDictionaryDepth = 8;
/** A dictionary may hold a `}}` that does not end the tag. */
const dictionary = (depth: number): string =>
  String.raw`\{(?![{%])(?:${quoted}|[^"'{}]${depth > 1 ? `|${dictionary(depth - 1)}` : ''})*\}`;
const tag = new RegExp(
  String.raw`\{#.*?#\}|${rawBlock}|(\{\{|${statement})((?:${quoted}|${dictionary(maxDictionaryDepth)}|[^"'{])*?)(\}\}|%\})`,
  'gs',
);

/** A string, a filter, a test, an attribute of some result, or (captured) a variable with its attributes and keys. */
const token = new RegExp(
  String.raw`${quoted}|(?:\|\s*|\bis\s+(?:not\s+)?|\.)\w+|\b([A-Za-z_]\w*(?:\.\w+\b(?!\s*\()|\[[^[\]:\n]*\])*)`,
  'gs',
);
const keyword = /^(and|or|not|in|is|if|else|recursive|true|false|none)\b/i;
/** What follows a function's or an argument's name, or a variable that is allowed to be undefined. */
const needsNoCheck = /^(\s*(\(|=(?!=))|[\s)]*(\|\s*(default|d)\b|is\s+(not\s+)?(un)?defined\b))/;

/** Asking whether `a.b` is defined is itself an error if `a` is not, so each step is asked about in turn. */
function checked(variable: string, place: string): string {
  const steps = [...variable.matchAll(/\w+|\[.*?\]/g)].map((step) => variable.slice(0, step.index + step[0].length));
  const condition = steps.map((step) => `${step} is defined`).join(' and ');
  return `(${variable} if ${condition} else ${undefinedVariable}(${JSON.stringify(variable)}, ${JSON.stringify(place)}))`;
}

function strictExpression(expression: string, place: string): string {
  return expression.replace(token, (text, variable: string | undefined, at: number) => {
    const rest = expression.slice(at + text.length);
    if (needsNoCheck.test(rest)) return text;
    if (variable) return keyword.test(variable) ? text : checked(variable, place);
    // The last attribute of some result, as in `(list | first).name`, has no name to ask about.
    const isOfResult = text.startsWith('.') && /[)\]](\.\w+)*$/.test(expression.slice(0, at)) && !/^[.[]/.test(rest);
    return isOfResult
      ? `${text}|default("${undefinedVariable}")|${undefinedVariable}("${text}", ${JSON.stringify(place)})`
      : text;
  });
}

/** Python prints these three in capitals, and a manifest may have them inside quotes. */
const printMacro =
  '{% macro podless_print(value) %}{% if value is true %}True{% elif value is false %}False' +
  '{% elif value is none %}None{% else %}{{ value }}{% endif %}{% endmacro %}';

const printed = (expression: string): string =>
  expression.replace(/^([-+]?)(.*?)([-+]?)$/s, '$1 podless_print(($2)) $3');

/** Adds the checks to a template, and keeps each line's number. `file` is what errors call it. */
export function strictTemplate(source: string, file: string): string {
  let [line, counted] = [1, 0];
  const strict = source.replace(tag, (text, start: string | undefined, expression: string, end: string, at: number) => {
    line += source.slice(counted, at).split('\n').length - 1;
    counted = at;
    if (!start) return text;
    const withChecks = strictExpression(expression, `${file}:${line}`);
    return start + (start === '{{' ? printed(withChecks) : withChecks) + end;
  });
  return printMacro + strict;
}
