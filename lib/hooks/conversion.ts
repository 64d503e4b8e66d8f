import { cloneJson, isRecord } from '../core/json.ts';
import type { AnyKind, AnyObject, ObjectOf } from '../kube/objects.ts';
import type { HookContext } from './context.ts';
import {
  type Awaitable,
  type CommonOptions,
  define,
  type Named,
  splitOptions,
  type WithOptions,
} from './definition.ts';

export interface ConversionContext extends HookContext {
  /** The UID of the ConversionReview. */
  uid: string;
  /** The version that the API server asked for. In a chain of converters, it may lie beyond this step. */
  desiredAPIVersion: string;
}

/** Converts all the objects that are at one version, keeping their order. It may edit them. */
export type BatchStep = (objects: AnyObject[], context: ConversionContext) => Awaitable<unknown[]>;

export interface ConvertDefinition {
  type: 'convert';
  from: AnyKind;
  to: AnyKind;
  options: CommonOptions;
  /** Whether `down` is set, for code that sees the hook without its functions. */
  reversible: boolean;
  up: BatchStep;
  down?: BatchStep;
}

export type ConvertHook = Named<ConvertDefinition>;

/** podless sets `apiVersion` and `kind`, and keeps `metadata` and `status` if they are left out. */
type Step<From, To> = (object: From, context: HookContext) => Awaitable<Partial<To>>;

export interface Converter<Old, New> {
  up: Step<Old, New>;
  down?: Step<New, Old>;
}

function forEachObject<From, To>(step: Step<From, To>): BatchStep {
  return (objects, context) => {
    const convertOne = async (object: AnyObject): Promise<unknown> => {
      const result = await step(object as From, context);
      return isRecord(result) && !('status' in result) && object.status ? { ...result, status: object.status } : result;
    };
    return Promise.all(
      objects.map((object) => (object.spec ? convertOne(object) : convertWithoutSpec(object, convertOne))),
    );
  };
}

/**
 * During a server-side apply the API server converts the object without the applier's fields, which often leaves no
 * `spec`, even if the schema requires one. A step that then fails to read the spec is given an empty one. If it still
 * fails, an object with nothing but metadata and status is passed on as it is.
 */
async function convertWithoutSpec(
  object: AnyObject,
  convertOne: (object: AnyObject) => Promise<unknown>,
): Promise<unknown> {
  const unlessTypeError = (error: unknown): unknown => (error instanceof TypeError ? error : Promise.reject(error));
  const asGiven = await convertOne(cloneJson(object)).catch(unlessTypeError);
  if (!(asGiven instanceof TypeError)) return asGiven;
  const withSpec = await convertOne({ ...cloneJson(object), spec: {} }).catch(unlessTypeError);
  if (!(withSpec instanceof TypeError)) return isRecord(withSpec) ? { ...withSpec, spec: undefined } : withSpec;
  if (Object.keys(object).every((field) => object[field] === undefined || fieldsBesideSpec.includes(field)))
    return object;
  throw asGiven;
}

const fieldsBesideSpec = ['apiVersion', 'kind', 'metadata', 'status'];

/**
 * Converts a custom kind between two versions. podless chains converters to get between versions further apart.
 *
 * @example
 * export const widgetV2 = convert(WidgetV1, WidgetV2, {
 *   up: (widget) => ({ ...widget, spec: { count: widget.spec.size } }),
 *   down: (widget) => ({ ...widget, spec: { size: widget.spec.count } }),
 * });
 */
export function convert<From extends AnyKind, To extends AnyKind>(
  from: From,
  to: To,
  ...args: WithOptions<CommonOptions, Converter<ObjectOf<From>, ObjectOf<To>>>
): ConvertDefinition {
  const [options, { up, down, ...misplaced }] = splitOptions(args);
  return define({
    type: 'convert',
    from,
    to,
    // Unknown keys go into the options, where the build reports them, so that a misspelt `down` is not ignored.
    options: { ...options, ...misplaced },
    reversible: Boolean(down),
    up: up && forEachObject(up),
    down: down && forEachObject(down),
  });
}
