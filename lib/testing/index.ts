/** `podless/testing`: helpers for any test runner. */
export type { Write } from '../simulator/environment.ts';
export { type AdmitOptions, type Admitted, admit } from './admit.ts';
export { type ApiServer, type ApiServerOptions, startApiServer } from './api-server.ts';
export { type ConvertOptions, convertTo } from './convert.ts';
export { type Delivered, deliver, stubKube, type TestEvent } from './deliver.ts';
export { type Hooks, loadObjects, type TestOptions } from './fixture.ts';
