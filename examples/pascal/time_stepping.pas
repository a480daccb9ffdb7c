{ The time-stepping example in Free Pascal, whose floating-point traps stay on throughout. }
program TimeStepping;

{$mode objfpc}

uses
  Whorl;

procedure Check(Status: PWhorlStatus);
begin
  if Status <> nil then
  begin
    WriteLn(StdErr, whorl_status_message(Status));
    whorl_status_free(Status);
    Halt(1);
  end;
end;

procedure Build(Graph: PWhorlGraph);
var
  K, Dt, X, Slope: TWhorlValue;
begin
  K := whorl_placeholder(Graph, 'k', WHORL_FLOAT64, 0, nil);
  Dt := whorl_scalar(Graph, WHORL_FLOAT64, 0.01);
  X := whorl_scalar(Graph, WHORL_FLOAT64, 1);

  whorl_for_begin(Graph, 'time', whorl_integer(Graph, 100), @X, 1);
  X := whorl_subtract(Graph, X, whorl_multiply(Graph, Dt, whorl_multiply(Graph, K, X)));
  whorl_loop_end(Graph, @X, 1);

  Slope := whorl_gradient(Graph, whorl_name(Graph, X, 'x'), K);
  whorl_name(Graph, whorl_gradient(Graph, whorl_name(Graph, Slope, 'slope'), K), 'curvature');
end;

var
  Graph: PWhorlGraph;
  Session: PWhorlSession;
  Step: PWhorlStep;

function Fetched(Index: Int32): Double;
begin
  Result := whorl_tensor_real(whorl_step_result(Step, Index), 0);
end;

begin
  Graph := whorl_graph_create;
  Build(Graph);

  Session := whorl_session_create(Graph);
  Step := whorl_step_create(Session);
  whorl_step_fetch(Step, 'x');
  whorl_step_fetch(Step, 'slope');
  whorl_step_fetch(Step, 'curvature');

  { This k overflows, which would end a Pascal program if it happened outside Whorl. }
  whorl_step_feed_literal(Step, 'k', '1e9');
  Check(whorl_step_run(Step));

  whorl_step_feed_literal(Step, 'k', '0.5');
  Check(whorl_step_run(Step));
  WriteLn('x = ', Fetched(0):0:6, ', dx/dk = ', Fetched(1):0:6, ', d2x/dk2 = ', Fetched(2):0:6);

  whorl_step_free(Step);
  whorl_session_free(Session);
  whorl_graph_free(Graph);
end.
