// Calls the service through the client that openapi-generator makes from the schema.

import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import variate.ApiClient;
import variate.ApiException;
import variate.api.*;
import variate.model.*;

public class Main {
    // A tensor wraps one of the forms that it can take.
    static PositiveTensorOrColumn positive(double x) {
        return new PositiveTensorOrColumn(x);
    }

    static ValuesOrColumn values(double... xs) {
        var list = new ValuesList();
        Arrays.stream(xs).forEach(x -> list.add(new ValuesListItem(x)));
        return new ValuesOrColumn(list);
    }

    static ValuesListItem row(Object... xs) {
        var row = new ValuesListItemList();
        row.addAll(Arrays.asList(xs));
        return new ValuesListItem(row);
    }

    static Object item(Result reply, int index) {
        return reply.getResult().getTensorList().get(index).getActualInstance();
    }

    public static void main(String[] arguments) throws Exception {
        Locale.setDefault(Locale.ROOT);
        var client = new ApiClient();
        client.updateBaseUri(System.getenv().getOrDefault("VARIATE_URL", "http://127.0.0.1:8000"));
        String key = System.getenv().getOrDefault("VARIATE_API_KEY", "none");
        client.setRequestInterceptor(request -> request.header("Authorization", "Bearer " + key));
        var points = new PointsApi(client);
        var statistics = new StatisticsApi(client);

        var normal = new Distribution(new Normal().loc(new RealTensorOrColumn(0.0)).scale(positive(1)));
        var tail = points.sf(new PointRequest().distribution(normal).value(values(20)), null);
        System.out.printf("tail: %.6e%n", item(tail, 0));

        var pareto = new Distribution(new Pareto().scale(positive(1)).alpha(positive(2)));
        var density = points.logProb(new PointRequest().distribution(pareto).value(values(0.5)), null);
        System.out.println("outside the support: " + item(density, 0));

        var request = new PointGradientRequest().distribution(pareto).value(values(2));
        var inScale = points.sfGradient(request, null).getGradient().get("scale");
        System.out.println("derivative in scale: " + inScale.getTensorList().get(0).getDouble());

        // Axes past the first are plain values, in which null is a missing element.
        var rows = new ValuesList();
        rows.add(row(2, null));
        rows.add(row(4, Double.POSITIVE_INFINITY));
        var table = points.sf(new PointRequest().distribution(pareto).value(new ValuesOrColumn(rows)), null);
        for (var row : table.getResult().getTensorList()) {
            System.out.println("row: " + Arrays.toString(row.getTensorListItemList().toArray()));
        }

        var draws = new DrawsApi(client);
        var first = draws.sample(new SampleRequest().distribution(normal), null);
        var again = draws.sample(new SampleRequest().distribution(normal).seed(first.getSeed()), null);
        System.out.println("the seed repeats the draw: " + first.getResult().equals(again.getResult()));

        for (var fit : List.of(
                new FitRequest().family(FitRequest.FamilyEnum.NORMAL),
                new FitRequest().family(FitRequest.FamilyEnum.PARETO),
                new FitRequest().family(FitRequest.FamilyEnum.BINOMIAL).putFixedItem("total_count", new TensorOrColumn(10.0)))) {
            var fitted = new FittingApi(client).fit(fit.value(values(1, 2, 3, 6)), null).getDistribution();
            var median = statistics.median(new StatisticRequest().distribution(fitted), null).getResult();
            String family = fitted.getActualInstance().getClass().getSimpleName().toLowerCase();
            System.out.printf("the fitted %s has the median %.4f%n", family, median.getDouble());
        }

        try {
            var invalid = new Distribution(new Exponential().rate(positive(-1)));
            statistics.mean(new StatisticRequest().distribution(invalid), null);
        } catch (ApiException failure) {
            var problem = client.getObjectMapper().readValue(failure.getResponseBody(), Problem.class);
            System.out.println(problem.getStatus() + " " + problem.getErrors().get(0).getPointer());
        }
    }
}
